## A work-item for each right side of each triangle.
<%! from pyfuse_cl.codegen.matrices import MatrixHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<%namespace name="team" file="matrices.mako"/>

## Works out `solved`, which starts as the right side. `read` loads an `element` of the triangle.
<%def name="solve(read)">
    <% rows, kind = k.rows, k.instruction.fold %>
    ${k.number} solved[${k.tile}], element;
    <% place = f"{rows} - 1 - {{}}".format if kind == "upper" else "{}".format %>
    for (int step = 0; step < ${rows}; ++step) {
        ${team.load(f"(matrix * {rows} + {place('step')}) * {k.columns} + side", "solved[step]", "sides", "sides_imag")}
    }
    for (int step = 0; step < ${rows}; ++step) {
        const int row = ${place("step")};
        ${k.number} value = solved[step];
        for (int earlier = 0; earlier < step; ++earlier) {
            ${read(place("earlier"))}
            value -= ${k.times("element", "solved[earlier]")};
        }
% if kind != "unit":
        ${read("row")}
        value = ${k.over("value", "element")};
% endif
        solved[step] = value;
        ${team.store(f"(matrix * {rows} + row) * {k.columns} + side", substitute="value")}
    }
</%def>
<%def name="from_triangle(column)">element = triangle[row * ${k.rows} + ${column}];</%def>
<%def name="from_memory(column)">${team.load(f"(matrix * {k.rows} + row) * {k.rows} + {column}", "element")}</%def>

## A CPU keeps the triangle for all its right sides.
<%def name="substitute()">
    <% rows, sides, on_cpu = k.rows, k.columns, k.frame.target.kind == "cpu" %>
    ${routine.chunk(length="matrices")}
% if on_cpu:
    ${k.number} triangle[${k.tile * k.tile}];
% endif
    for (${k.index} job = first + get_local_id(0); job < end; job += ${k.group_size}) {
        const ${k.index} matrix = (u${k.index})job / ${sides}, side = job - matrix * ${sides};
% if on_cpu:
        for (int cell = 0; cell < ${rows} * ${rows} && (job == first || side == 0); ++cell) {
            ${team.load(f"matrix * {rows} * {rows} + cell", "triangle[cell]")}
        }
% endif
        ${solve(from_triangle if on_cpu else from_memory)}
    }
</%def>

## So does a work-group of a GPU, if it has one matrix.
<%def name="substitute_together()">
    <% rows, sides = k.rows, k.columns %>
    __local ${k.number} *triangle = ${k.local("kept_triangle", k.number, k.tile * k.tile)};
    const ${k.index} shares = (${sides} + ${k.group_size - 1}) / ${k.group_size};
    const ${k.index} matrix = group / shares, side = group % shares * ${k.group_size} + get_local_id(0);
    for (int cell = get_local_id(0); cell < ${rows} * ${rows}; cell += ${k.group_size}) {
        ${team.load(f"matrix * {rows} * {rows} + cell", "triangle[cell]")}
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (side < ${sides}) {
        ${solve(from_triangle)}
    }
</%def>
