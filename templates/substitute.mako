## A work-item for each right side of each triangle.
<%! from pyfuse_cl.codegen.matrices import MatrixHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<%namespace name="team" file="matrices.mako"/>

## A CPU keeps the triangle for all its right sides.
<%def name="read(column)">
% if k.frame.target.kind == "cpu":
    element = triangle[row * ${k.rows} + ${column}];
% else:
    ${team.load(f"line * {k.rows} + {column}", "element")}
% endif
</%def>

<%def name="substitute()">
    <% rows, sides, kind = k.rows, k.columns, k.instruction.fold %>
    ${routine.chunk(length="matrices")}
% if k.frame.target.kind == "cpu":
    ${k.number} triangle[${k.tile * k.tile}];
% endif
    for (${k.index} job = first + get_local_id(0); job < end; job += ${k.group_size}) {
        const ${k.index} matrix = (u${k.index})job / ${sides}, side = job - matrix * ${sides};
        ${k.number} solved[${k.tile}], element;
% if k.frame.target.kind == "cpu":
        for (int cell = 0; cell < ${rows} * ${rows} && (job == first || side == 0); ++cell) {
            ${team.load(f"matrix * {rows} * {rows} + cell", "triangle[cell]")}
        }
% endif
        for (int step = 0; step < ${rows}; ++step) {
            const int row = ${f"{rows} - 1 - step" if kind == "upper" else "step"};
            const ${k.index} line = matrix * ${rows} + row;
            ${k.number} value;
            ${team.load(f"line * {sides} + side", "value", "sides", "sides_imag")}
            for (int earlier = 0; earlier < step; ++earlier) {
                ${read(f"{rows} - 1 - earlier" if kind == "upper" else "earlier")}
                value -= ${k.times("element", "solved[earlier]")};
            }
% if kind != "unit":
            ${read("row")}
            value = ${k.over("value", "element")};
% endif
            solved[step] = value;
            ${team.store(f"line * {sides} + side", substitute="value")}
        }
    }
</%def>
