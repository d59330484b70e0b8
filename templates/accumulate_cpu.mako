## Adds values into bins. Each chunk of the points has a table, and each share of a table's bins a
## work-item, which takes its points in order.
<%! from pyfuse_cl.codegen.accumulation import AccumulateHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>

<%def name="own_bins()">
    <% shares, inner = k.size("shares"), k.size("inner") %>
    ${routine.chunk(f"group / {shares}", "length")}
    const ${k.index} owned = (${k.size("bins")} + ${shares} - 1) / ${shares};
    const ${k.index} low = min(group % ${shares} * owned, ${k.size("bins")});
    const ${k.index} count = min(owned, ${k.size("bins")} - low);
    __global ${k.type("totals")} *table = ${k.tables()} + (long)(group / ${shares}) * ${k.size("cells")};
    for (${k.index} cell = low * ${inner}; cell < (low + count) * ${inner}; ++cell) table[cell] = ${k.nothing};
</%def>

<%def name="add_values()">
    ${own_bins()}
    <%call expr="routine.each('first', 'end', 'slots', 'values')">
        if ((ulong)slots < (ulong)count) table[slots] = ${k.add("table[slots]", "values")};
    </%call>
</%def>

<%def name="add_rows()">
    <% inner, lanes = k.size("inner"), k.lanes %>
    ${own_bins()}
    for (${k.index} point = first; point < end; ++point) {
        ${k.type("slots")} slot;
        ${routine.load("slots", "point", "slot")}
        if ((ulong)slot - low >= (ulong)count) continue;
        __global ${k.type("totals")} *row = table + (${k.index})slot * ${inner};
        ${k.index} column = 0;
% if lanes > 1:
        for (; column + ${lanes} <= ${inner}; column += ${lanes}) {
            ${k.type("values", lanes)} values;
            ${routine.load("values", f"point * {inner} + column", "values", lanes)}
            vstore${lanes}(${k.add(f"vload{lanes}(0, row + column)", "values", lanes)}, 0, row + column);
        }
% endif
        for (; column < ${inner}; ++column) {
            ${k.type("values")} value;
            ${routine.load("values", f"point * {inner} + column", "value")}
            row[column] = ${k.add("row[column]", "value")};
        }
    }
</%def>

<%def name="finish()">
    <% stretch, cells = k.size("stretch"), k.size("cells") %>
    const ${k.index} first = group * ${stretch}, end = first + min(${stretch}, ${cells} - first);
    for (${k.index} cell = first; cell < end; ++cell) {
        ${k.type("totals")} total = ${k.tables()}[cell];
        for (long table = 1; table < ${k.size("tables")}; ++table) {
            total = ${k.add("total", f"{k.tables()}[table * {cells} + cell]")};
        }
        ${routine.store("cell", totals="total")}
    }
</%def>
