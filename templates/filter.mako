## A work-group for each tile. A work-item takes a few points of a row at a time: neighbours on a
## CPU, and on a GPU points that lie `spacing` apart. A margin beyond the grid holds the far side.
<%!
    import pyfuse_cl.routines as modes
    from pyfuse_cl.codegen.filtering import NETWORKS, comparators
    from pyfuse_cl.codegen.filtering import FilterHooks as Hooks
%>
<% width, last, high, wide = k.width, k.rank - 1, k.size(f"n{k.rank - 2}"), k.size(f"n{k.rank - 1}") %>

<%def name="wrap(at, extent)">
    while ((uint)${at} >= (uint)${extent}) ${at} += ${at} < 0 ? ${extent} : -${extent};
</%def>

## Turns the offset `step` from `at` into the offset of the point that stands for that one.
<%def name="bound(step, at, extent, flag, is_held)">
    if ((uint)(${at} + ${step}) >= (uint)${extent}${f" && mode != {modes.WRAP}" if is_held else ""}) {
        int to = ${at} + ${step};
        ${flag} |= mode == ${modes.CONSTANT};
        if (mode == ${modes.CONSTANT} || mode == ${modes.NEAREST} || ${extent} == 1) to = clamp(to, 0, ${extent} - 1);
        while ((uint)to >= (uint)${extent}) {
            if (mode == ${modes.WRAP}) to += to < 0 ? ${extent} : -${extent};
            else to = to < 0 ? -to - (mode == ${modes.REFLECT}) : 2 * ${extent} - 2 + (mode == ${modes.REFLECT}) - to;
        }
        ${step} = to - ${at};
    }
</%def>

<%def name="run(pointer, element)">\
% if k.width == 1:
*(${pointer})\
% elif k.on_cpu:
vload${k.width}(0, ${pointer})\
% else:
(${element}${k.width})(${", ".join(f"({pointer})[{n} * spacing]" for n in range(k.width))})\
% endif
</%def>

## Declares `name` as a tap's value in each lane. Near an edge, it is not `inside`.
<%def name="fetch(node, name, tap, inside, sign='')">
    <%
        image, weights, _ = k.kernel.window[node].inputs
        is_held, last = k.kernel.window[image].instruction is not None, k.rank - 1
        axes, wide = range(last - 1 if is_held else 0, last), k.size(f"n{last}")
    %>
    ${k.type(weights, k.width)} ${name};
    {
% if inside and is_held:
        const int both = ${sign}offsets[taps + ${tap}], along = (short)both;
        const int apart = ((both - along) >> 16) * ${k.tile(image, "pitch")};
% elif inside:
        const int apart = ${sign}offsets[${tap}], along = 0;
% else:
        __global const int *steps = offsets + 2 * taps + ${tap} * ${k.rank};
        int apart = 0, beyond = 0;
  % for axis in axes:
        int step${axis} = ${sign}steps[${axis}];
        ${bound(f"step{axis}", f"c{axis}", k.size(f"n{axis}"), "beyond", is_held)}
        apart = (apart + step${axis}) * ${k.tile(image, "pitch") if is_held else k.size(f"n{axis + 1}")};
  % endfor
        const int along = ${sign}steps[${last}];
        if (beyond || first + min(along, 0) < 0 || first + span + max(along, 0) >= ${wide}) {
            ${k.type(weights)} lanes[${k.width}];
            ${"" if k.on_cpu else "#pragma unroll"}
            for (int lane = 0; lane < ${k.width}; ++lane) {
                int x = first + lane * spacing, step = along, outside = beyond;
                ${wrap("x", wide)}
                ${bound("step", "x", wide, "outside", is_held)}
                const ${k.type(image)} own = centre[apart + step + ${"lane * spacing" if is_held else "x - first"}];
                lanes[lane] = outside ? weights[taps] : ${k.cast("own", image, weights, 1)};
            }
            ${name} = ${f"vload{k.width}(0, lanes)" if k.width > 1 else "lanes[0]"};
        } else
% endif
        {
            const ${k.type(image, k.width)} own = ${run("centre + apart + along", k.type(image))};
            ${name} = ${k.cast("own", image, weights, k.width)};
        }
    }
</%def>

<%def name="reduce(node, inside)">
    <% fold, (image, weights, _) = k.filters[node].fold, k.kernel.window[node].inputs %>
    ${fetch(node, "start", "0", inside)}
    total = start${" * weights[0]" if fold in ("sum", "pairs") else " + weights[0]" if "raised" in fold else ""};
% if inside and not k.on_cpu:
    #pragma unroll 2
% endif
    for (int tap = 1; tap < taps; ++tap) {
        ${fetch(node, "value", "tap", inside)}
% if fold == "pairs":
        ${fetch(node, "opposite", "tap", inside, "-")}
        total += ${k.frame.call("fma", (k.kernel.window[weights].dtype,) * 3, k.kernel.window[weights].dtype, ("opposite", f"(({k.type(weights, k.width)})(factor))", "value"), k.width)} * weights[tap];
% elif fold == "sum":
        total += value * weights[tap];
% else:
  % if "raised" in fold:
        ## SciPy adds in the image's dtype, but for the first tap.
        const ${k.type(image, k.width)} raised = ${k.cast("value + weights[tap]", weights, image, k.width)};
        value = ${k.cast("raised", image, weights, k.width)};
  % endif
        total = value ${"<" if "min" in fold else ">"} total ? value : total;
% endif
    }
</%def>

<%def name="sort(node, count)">
    <% vector = k.type(k.kernel.window[node].inputs[1], k.width) %>
    ${vector} sorted[${count}];
    if (inside) {
        #pragma unroll
        for (int tap = 0; tap < ${count}; ++tap) {
            ${fetch(node, "value", "min(tap, taps - 1)", True)}
            sorted[tap] = tap < taps ? value : (${vector})(INFINITY);
        }
    } else {
        #pragma unroll
        for (int tap = 0; tap < ${count}; ++tap) sorted[tap] = tap < taps ? near_edge[tap] : (${vector})(INFINITY);
    }
    ${vector} low, high;
% for low, high in comparators(count):
    low = sorted[${low}], high = sorted[${high}], sorted[${low}] = high < low ? high : low, sorted[${high}] = high < low ? low : high;
% endfor
    total = sorted[0];
    #pragma unroll
    for (int tap = 1; tap < ${count}; ++tap) total = tap == rank ? sorted[tap] : total;
</%def>

## Halves the range of values that the rank is in, and moves both ends to values that occur.
<%def name="bisect(node)">
    <% vector = k.type(k.kernel.window[node].inputs[1], k.width) %>
    ${vector} low = 0, high = 0, middle = INFINITY, value = 0;
    bool is_first = true;
    do {
        ${vector} count = 0, under = -INFINITY, over = INFINITY;
% for inside in (True, False):
        for (int tap = 0; tap < taps && ${"" if inside else "!"}inside; ++tap) {
            ${fetch(node, "fetched", "tap", inside)}
            value = fetched;
            count += value <= middle ? (${vector})(1) : (${vector})(0);
            under = (value <= middle) & (value > under) ? value : under;
            over = (value > middle${" || is_first" if k.width == 1 else " | -(int)is_first"}) & (value < over) ? value : over;
        }
% endfor
        const ${vector} rest = count - (${vector})(rank);
        if (is_first) low = over, high = under;
        else low = (rest <= 0) & (low < high) ? over : low, high = (rest > 0) & (low < high) ? under : high;
        middle = low / 2 + high / 2, is_first = false;
        middle = (middle >= low) & (middle < high) ? middle : low;
    } while (${"low < high" if k.width == 1 else "any(low < high)"});
    total = low == high ? low : (${vector})(NAN);
</%def>

<%def name="apply(stage, node)">
    <% fold, (image, weights, offsets) = k.filters[node].fold, k.kernel.window[node].inputs %>
    <% last, vector = k.rank - 1, k.type(weights, k.width) %>
    ${k.type(node, k.width)} result${node};
    {
        __global const ${k.type(weights)} *weights = ${k.frame.array(weights)};
        __global const int *offsets = ${k.frame.array(offsets)};
        const int taps = ${k.setting(node, "taps")}, mode = ${k.setting(node, "mode")};
        const ${k.type(weights)} factor = weights[taps + 1];
% if k.kernel.window[image].instruction is None:
        __global const ${k.type(image)} *centre = ${k.image(node)} + line + first;
% else:
        ${k.space} const ${k.type(image)} *centre = ${k.in_tile(stage, image)};
% endif
        bool inside = first >= ${k.setting(node, f"along{last}")} && first + span + ${k.setting(node, f"along{last}")} < ${k.size(f"n{last}")};
% for axis in range(last):
        inside &= (c${axis} >= ${k.setting(node, f"along{axis}")}) & (c${axis} + ${k.setting(node, f"along{axis}")} < ${k.size(f"n{axis}")});
% endfor
        ${vector} total;
% if fold == "rank":
        const int rank = ${k.setting(node, "rank")};
        ${vector} near_edge[${NETWORKS[-1]}];
        for (int tap = 0; tap < taps && taps <= ${NETWORKS[-1]} && !inside; ++tap) {
            ${fetch(node, "value", "tap", False)}
            near_edge[tap] = value;
        }
  % for count in NETWORKS:
        if (taps <= ${count}) {
            ${sort(node, count)}
        } else
  % endfor
        {
            ${bisect(node)}
        }
% else:
        if (inside) {
            ${reduce(node, True)}
        } else {
            ${reduce(node, False)}
        }
  % if fold == "sum":
        if (factor != 1) total /= factor;
  % endif
% endif
        result${node} = ${k.cast("total", weights, node, k.width)};
    }
</%def>

% if k.on_cpu and k.schedule.room:
__attribute__((aligned(64))) ulong tiles[${k.schedule.room // 8}];
% endif
uint rest = group;
const int across = (${wide} + ${k.size("columns")} - 1) / ${k.size("columns")}, down = (${high} + ${k.size("rows")} - 1) / ${k.size("rows")};
const int left = rest % across * ${k.size("columns")}, top = rest / across % down * ${k.size("rows")};
rest /= across * down;
const int plane = rest;
% for axis in range(last - 2, -1, -1):
const int c${axis} = rest % ${k.size(f"n{axis}")};
rest /= ${k.size(f"n{axis}")};
% endfor
% for stage in k.stages:
{
    <% above, beside = k.tile(stage.held, "above"), k.tile(stage.held, "beside") %>
    const int rows = min(${k.size("rows")}, ${high} - top) + 2 * ${above};
    const int columns = min(${k.size("columns")}, ${wide} - left) + 2 * ${beside};
  % if k.on_cpu:
    const int spacing = 1, span = ${width - 1};
    for (int row = 0; row < rows; ++row) for (int column = 0; column < columns; column += ${width}) {
  % else:
    const int spacing = (columns + ${width - 1}) / ${width}, span = ${width - 1} * spacing;
    for (uint item = get_local_id(0); item < rows * spacing; item += ${k.group_size}) {
        const int row = item / spacing, column = item - row * spacing;
  % endif
        int c${last - 1} = top - ${above} + row;
        ${wrap(f"c{last - 1}", high)}
        const int first = left - ${beside} + column, line = (plane * ${high} + c${last - 1}) * ${wide};
  % for load in stage.filtered:
        ${apply(stage, load.source)}
  % endfor
  % if k.on_cpu and k.kernel.axes[-1]:
        if (first >= 0 && first + span < ${wide}${" && column + span < columns" if stage.held is None else ""}) {
            const int x = first;
            ${k.finish(stage, width)}
            continue;
        }
  % endif
  % for load in stage.filtered:
        ${k.type(load.source)} lanes${load.source}[${width}];
        ${f"vstore{width}(result{load.source}, 0, lanes{load.source})" if width > 1 else f"lanes{load.source}[0] = result{load.source}"};
  % endfor
        ${"" if k.on_cpu else "#pragma unroll"}
        for (int lane = 0; lane < ${width}; ++lane) {
            int x = first + lane * spacing;
            ${"" if stage.held is None else wrap("x", wide)}
            if (column + lane * spacing < columns) {
                ${k.finish(stage, 1)}
            }
        }
    }
}
  % if not (loop.last or k.on_cpu):
barrier(CLK_LOCAL_MEM_FENCE);
  % endif
% endfor
