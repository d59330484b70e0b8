## Which tile of which matrix of a product a work-group computes.
<%def name="origin()">
    <% index, high, wide = k.index, k.schedule.left.tile, k.schedule.right.tile %>
    const ${index} tiles_across = (${k.columns} + ${wide - 1}) / ${wide};
    const ${index} tiles_down = (${k.rows} + ${high - 1}) / ${high};
% if k.schedule.packs_left:
    ## These tiles are few and large, so a sliver at the edge would leave a core idle.
    <% down, across, high, wide = k.schedule.left.patch, k.schedule.right.patch, "high", "wide" %>
    const ${index} high = ((${k.rows} - 1) / tiles_down / ${down} + 1) * ${down};
    const ${index} wide = ((${k.columns} - 1) / tiles_across / ${across} + 1) * ${across};
% endif
    const ${index} first_column = group % tiles_across * ${wide};
    const ${index} first_row = group / tiles_across % tiles_down * ${high};
% if k.schedule.is_split:
    const ${index} split = group / tiles_across / tiles_down % ${k.size("splits")};
    const ${index} matrix = group / tiles_across / tiles_down / ${k.size("splits")};
    const ${index} first_term = split * ${k.size("span")};
    const ${index} end_term = first_term + min(${k.size("span")}, ${k.terms} - first_term);
% else:
    const ${index} matrix = group / tiles_across / tiles_down;
% endif
    ${k.scope.opening}
</%def>

## The prologue hook.
<%def name="load(factor, into, at, term, width, deep)">
    <% point = k.factor_point(factor, at, term, width, deep) %>
    ${point.opening}
    ${point.compute([factor.value])}
    ${into} = ${point.value(factor.value, width)};
</%def>

## Adds up the parts of a sum that was split, in a fixed order, and runs the epilogue.
<%def name="gather()">
    <% cells, slices = k.size("cells"), k.schedule.slices %>
    const ${k.index} first = group * ${k.gathered}, end = first + min((${k.index})${k.gathered}, ${cells} - first);
% if slices == 1:
    for (${k.index} cell = first + get_local_id(0); cell < end; cell += ${k.group_size}) {
        ${add_parts("cell", "0")}
        ${finish()}
    }
% else:
    <% shares = k.local("shares", k.group_size, 1) %>
    const int item = get_local_id(0);
    const ${k.index} cell = first + item % ${k.gathered};
    ${add_parts("min(cell, end - 1)", f"item / {k.gathered}")}
    ${shares}[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < ${k.gathered} && cell < end) {
        for (int slice = 1; slice < ${slices}; ++slice) {
            const ${k.type()} part = ${shares}[slice * ${k.gathered} + item];
            total = ${k.add("total", "part")};
        }
        ${finish()}
    }
% endif
</%def>
<%def name="add_parts(cell, start)">
    ${k.type()} total = 0;
    #pragma unroll 8
    for (int split = ${start}; split < ${k.size("splits")}; split += ${k.schedule.slices}) {
        const ${k.type()} part = ${k.parts()}[(long)split * ${k.size("cells")} + ${cell}];
        total = ${k.add("total", "part")};
    }
</%def>
<%def name="finish()">
    const ${k.index} line = cell / ${k.columns}, matrix = line / ${k.rows};
    ${k.scope.opening}
    ${k.store("total", f"line % {k.rows}", f"cell % {k.columns}", 1)}
</%def>
