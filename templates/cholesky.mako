## A column at a time, from the earlier ones. The workspace holds columns.
<%! from pyfuse_cl.codegen.matrices import MatrixHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<%namespace name="team" file="matrices.mako"/>

<%def name="factorise()">
<% rows = k.rows %>
<%call expr="team.each()">
    ${team.load_all(f"column * {rows} + row")}
    uchar indefinite = 0;
    for (int step = 0; step < ${rows}; ++step) {
        ${team.share("row", "step", rows)} {
            ${k.number} value = ${k.at(f"step * {rows} + row")};
            ${"#pragma unroll 8" * (k.team > 1)}
            for (int earlier = 0; earlier < step; ++earlier) {
                const ${k.number} left = ${k.at(f"earlier * {rows} + row")};
                const ${k.number} above = ${k.conjugate(k.at(f"earlier * {rows} + step"))};
                value -= ${k.times("left", "above")};
            }
            ${k.at(f"step * {rows} + row")} = value;
        }
        ${team.meet()}
        const ${k.real} pivot = ${k.real_part(k.at(f"step * {rows} + step"))}, root = sqrt(pivot);
        indefinite |= pivot <= 0;
        ${team.meet()}
        ${team.share("row", "step", rows)} {
            ${k.at(f"step * {rows} + row")} = row == step ? ${k.of("root")} : ${k.at(f"step * {rows} + row")} / root;
        }
        ${team.meet()}
    }
    ${team.store_all(rows, rows, cholesky=f"column > row ? {k.of('0')} : {k.at(f'column * {rows} + row')}")}
    if (member == 0) {
        ${routine.store("matrix", indefinite="indefinite")}
    }
</%call>
</%def>
