## Crout's order: each column and row is finished by sums that only read the earlier ones. The
## workspace holds columns, and after them where each row came from.
<%! from pyfuse_cl.codegen.matrices import MatrixHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<%namespace name="team" file="matrices.mako"/>
<%def name="finish(row, column)">
    ${k.number} value = ${k.at(f"{column} * {k.rows} + {row}")};
    ${"#pragma unroll 8" * (k.team > 1)}
    for (int earlier = 0; earlier < step; ++earlier) {
        const ${k.number} left = ${k.at(f"earlier * {k.rows} + {row}")}, above = ${k.at(f"{column} * {k.rows} + earlier")};
        value -= ${k.times("left", "above")};
    }
    ${k.at(f"{column} * {k.rows} + {row}")} = value;
</%def>

<%def name="factorise()">
<% rows, columns = k.rows, k.columns %>
<% size_of = ("fabs({0}.x) + fabs({0}.y)" if k.is_complex else "fabs({0})").format %>
<%call expr="team.each()">
    ${team.share("row", 0, rows)} ${k.at(f"{columns} * {rows} + row")} = ${k.of("row")};
    ${team.load_all(f"column * {rows} + row")}
    int parity = 1;
    for (int step = 0; step < ${columns}; ++step) {
        ${k.real} own_best = -1;
        ${k.index} best_row = ${rows};
        ${team.share("row", "step", rows)} {
            ${finish("row", "step")}
            const ${k.real} size = ${size_of("value")};
            ## As in LAPACK, a NaN on the diagonal stays the pivot, and one below is passed over.
            if (row == step && size != size) own_best = INFINITY, best_row = row;
            if (size > own_best) own_best = size, best_row = row;
        }
        ${k.real} best = own_best;
        ${team.pool("best", k.real, "fmax({}, {})")}
        if (own_best != best) best_row = ${rows};
        ${team.pool("best_row", k.index, "min({}, {})")}
        if (best_row != step) parity = -parity;
        ${team.share("column", 0, f"{columns} + 1")} {
            const ${k.number} raised = ${k.at(f"column * {rows} + best_row")};
            ${k.at(f"column * {rows} + best_row")} = ${k.at(f"column * {rows} + step")};
            ${k.at(f"column * {rows} + step")} = raised;
        }
        ${team.meet()}
        const ${k.number} pivot = ${k.at(f"step * {rows} + step")};
        ${team.share("column", "step + 1", columns)} {
            ${finish("step", "column")}
        }
        ${team.share("row", "step + 1", rows)} {
            const ${k.number} value = ${k.at(f"step * {rows} + row")};
            if (${size_of("pivot")} > 0) ${k.at(f"step * {rows} + row")} = isinf(best) ? ${k.of("0")} : ${k.over("value", "pivot")};
        }
        ${team.meet()}
    }
    ${team.store_all(rows, columns, lu=k.at(f"column * {rows} + row"))}
    ${team.share("row", 0, rows)} {
        ${routine.store(f"matrix * {rows} + row", pivots=f"(int){k.real_part(k.at(f'{columns} * {rows} + row'))}")}
    }
    if (member == 0) {
        ${routine.store("matrix", parity="parity")}
    }
</%call>
</%def>
