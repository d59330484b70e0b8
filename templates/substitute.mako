## A work-item for each right side of each triangle.
<%! from pyfuse_cl.codegen.matrices import MatrixHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<%namespace name="team" file="matrices.mako"/>

<%def name="substitute()">
    <% rows, sides, kind = k.rows, k.columns, k.instruction.fold %>
    ${routine.chunk(length="matrices")}
    for (${k.index} job = first + get_local_id(0); job < end; job += ${k.group_size}) {
        const ${k.index} matrix = (u${k.index})job / ${sides}, side = job - matrix * ${sides};
        ${k.number} solved[${k.tile}], element;
        for (int step = 0; step < ${rows}; ++step) {
            const int row = ${f"{rows} - 1 - step" if kind == "upper" else "step"};
            const ${k.index} line = matrix * ${rows} + row;
            ${k.number} value;
            ${team.load(f"line * {sides} + side", "value", "sides", "sides_imag")}
            for (int earlier = 0; earlier < step; ++earlier) {
                ${team.load(f"line * {rows} + " + (f"{rows} - 1 - earlier" if kind == "upper" else "earlier"), "element")}
                value -= ${k.times("element", "solved[earlier]")};
            }
% if kind != "unit":
            ${team.load(f"line * {rows} + row", "element")}
            value = ${k.over("value", "element")};
% endif
            solved[step] = value;
            ${team.store(f"line * {sides} + side", substitute="value")}
        }
    }
</%def>
