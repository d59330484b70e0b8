## A work-group for each piece of a long row, and then one for each block of rows.
<%!
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks
    from pyfuse_cl.fusion.fusers.tabled import LONGEST_ROW
%>
<%namespace name="routine" file="routine.mako"/>

<%def name="term(column, width=1)">\
<% at = f"{k.table('dense')} + {k.table('columns')}[entry] * {k.size('n1')} + {column}" %>\
${k.cast(f"{k.table('entries')}[entry]", "entries", "dense")} * ${f"vload{width}(0, {at})" if width > 1 else f"*({at})"}\
</%def>

<%def name="prepare()">
    <% real, wide, size = k.type("dense"), k.size("n1"), k.group_size %>
    <% k.local("sums", real, size) %>
    const int item = get_local_id(0), first = ${k.table("pieces")}[2 * group], end = ${k.table("pieces")}[2 * group + 1];
    const int across = min(1 << (32 - clz(${wide} - 1)), ${size}), teams = ${size} / across;
    for (int left = 0; left < ${wide}; left += across) {
        const int column = min(left + item % across, ${wide} - 1);
        ${real} total = 0;
        #pragma unroll 4
        for (int entry = first + item / across; entry < end; entry += teams) total += ${term("column")};
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[item] = total;
        for (int apart = ${size // 2}; apart >= across; apart /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (item < apart) sums[item] += sums[item + apart];
        }
        if (item < across && left + item < ${wide}) ${k.scratch(0, real, "partial")}[group * ${wide} + column] = sums[item];
    }
</%def>

<%def name="finish()">
    <% real, wide, size, starts = k.type("dense"), k.size("n1"), k.group_size, k.table("starts") %>
    __global const int *block = ${k.table("blocks")} + 2 * group;
    const int item = get_local_id(0), top = block[0], rows = block[2] - top;
    const bool is_long = block[1] < block[3];
% if size > 1:
    ## With one column, the whole group loads the terms, in the order in which they are stored.
    <% k.local("terms", real, 2 * LONGEST_ROW) %>
    const int first = ${starts}[top], staged = ${wide} == 1 && !is_long ? ${starts}[top + rows] : first;
    #pragma unroll 4
    for (int entry = first + item; entry < staged; entry += ${size}) terms[entry - first] = ${term("0")};
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint own = item; own < rows * ${wide}; own += ${size}) {
        const int row = top + own / ${wide}, column = own % ${wide};
        const int begin = ${starts}[row], end = ${starts}[row + 1];
% else:
    for (int row = top; row < top + rows; ++row) for (int column = 0; column < ${wide}; ++column) {
        const int begin = ${starts}[row], end = ${starts}[row + 1];
        if (column + 8 <= ${wide} && !is_long) {
            ${real}8 sums = 0;
            for (int entry = begin; entry < end; ++entry) sums += ${term("column", 8)};
            ${real} lanes[8];
            vstore8(sums, 0, lanes);
            for (int lane = 0; lane < 8; ++lane) {
                const int at = row * ${wide} + column + lane;
                ${routine.store("at", sparse_product="lanes[lane]")}
            }
            column += 7;
            continue;
        }
% endif
        ${real} total = 0;
        if (is_long) {
            for (int piece = block[1]; piece < block[3]; ++piece) total += ${k.scratch(0, real, "partial")}[piece * ${wide} + column];
        } else if (${wide} == 1) {
            #pragma unroll ${4 if size > 1 else 1}
            for (int entry = begin; entry < end; ++entry) total += ${"terms[entry - first]" if size > 1 else term("0")};
        } else {
            #pragma unroll 4
            for (int entry = begin; entry < end; ++entry) total += ${term("column")};
        }
        const int at = row * ${wide} + column;
        ${routine.store("at", sparse_product="total")}
    }
</%def>
