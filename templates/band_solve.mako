## A work-item for each right side. A CPU's takes several, a row at a time.
<%! from pyfuse_cl.codegen.routines import RoutineHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>

<%def name="finish()">
    <% real, rows, wide, below = k.type("factors"), k.size("n0"), k.size("n1"), k.size("below") %>
    <% k.scratch(0, real, "work") %>
    const int above = ${below} + ${k.size("above")}, pitch = above + ${below} + 1;
    for (int row = 0; row < ${rows}; ++row) <%call expr="routine.shared(wide)">
        const int own = row * ${wide} + at;
        ${routine.load("sides", "own", "work[own]")}
    </%call>
    for (int row = 0; row < ${rows}; ++row) {
        __global const ${real} *diagonal = ${k.table("factors")} + row * pitch + above;
        const int pivot = ${k.table("pivots")}[row], count = min(${below}, ${rows} - 1 - row);
        <%call expr="routine.shared(wide)">
            const ${real} value = work[pivot * ${wide} + at];
            if (pivot != row) work[pivot * ${wide} + at] = work[row * ${wide} + at], work[row * ${wide} + at] = value;
            for (int n = 1; n <= count; ++n) work[(row + n) * ${wide} + at] -= diagonal[n] * value;
        </%call>
    }
    for (int row = ${rows} - 1; row >= 0; --row) {
        __global const ${real} *diagonal = ${k.table("factors")} + row * pitch + above;
        <%call expr="routine.shared(wide)">
            const int own = row * ${wide} + at;
            const ${real} value = work[own] / diagonal[0];
            for (int n = 1; n <= min(above, row); ++n) work[own - n * ${wide}] -= diagonal[-n] * value;
            ${routine.store("own", band_solve="value")}
        </%call>
    }
</%def>
