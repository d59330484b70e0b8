## Sweeps of plane rotations, on one work-item. For eigenvalues they clear the elements off the diagonal,
## and for singular values they make the columns orthogonal. The workspace holds the matrix by rows,
## scaled by a power of two, and then the product of the rotations.
<%!
    from pyfuse_cl.codegen.matrices import MatrixHooks as Hooks
    from pyfuse_cl.fusion.fusers.matrices import LONGEST_JACOBI_SIDE
%>
<%namespace name="routine" file="routine.mako"/>
<%namespace name="team" file="matrices.mako"/>

<%def name="rotate(first, second, turn)">
    {
        const ${k.number} one = ${k.at(first)}, other = ${k.at(second)};
        ${k.at(first)} = cosine * one - ${k.times(k.conjugate(turn), "other")};
        ${k.at(second)} = cosine * other + ${k.times(turn, "one")};
    }
</%def>

<%def name="factorise()">
<% n, is_svd = k.rows, k.instruction.fold == "svd" %>
<% held = f"2 * {n}" if k.wants("vectors") else n %>
<% value = k.real_part(k.at(f"{{0}} * {n} + {{0}}")).format %>
<%call expr="team.each()">
    ${team.load_all("cell")}
    ${k.real} largest = 0, poison = 0;
    for (int row = 0; row < ${n}; ++row) {
        for (int column = 0; column < ${n if is_svd else "row + 1"}; ++column) {
            const ${k.number} element = ${k.at(f"row * {n} + column")};
            largest = fmax(largest, ${k.largest_part("element")});
            poison += ${k.squared("element * 0")};
% if not is_svd:
            ${k.at(f"column * {n} + row")} = row == column ? ${k.of(k.real_part("element"))} : ${k.conjugate("element")};
% endif
        }
    }
    const int exponent = largest > 0 && poison == 0 ? ilogb(largest) : 0;
    for (int cell = 0; cell < ${n} * ${n}; ++cell) {
        ${k.at("cell")} = ldexp(${k.at("cell")}, -exponent) + poison;
        ${k.at(f"{n} * {n} + cell")} = ${k.of(f"cell % ({n} + 1) == 0")} + poison;
    }
    bool turned_any = poison == 0;
    for (int sweep = 0; sweep < 40 && turned_any; ++sweep) {
        turned_any = false;
        for (int p = 0; p < ${n}; ++p) for (int q = p + 1; q < ${n}; ++q) {
% if is_svd:
            ${k.real} low = 0, high = 0;
            ${k.number} coupling = 0;
            for (int row = 0; row < ${n}; ++row) {
                const ${k.number} one = ${k.at(f"row * {n} + p")}, other = ${k.at(f"row * {n} + q")};
                low += ${k.squared("one")}, high += ${k.squared("other")};
                coupling += ${k.times(k.conjugate("one"), "other")};
            }
% else:
            const ${k.real} low = ${value("p")}, high = ${value("q")};
            const ${k.number} coupling = ${k.at(f"p * {n} + q")};
% endif
            const ${k.real} size = ${k.size_of("coupling")};
            if (size * size <= fmax(${k.epsilon} * ${k.epsilon} * fabs(low * high), ${k.tiny})) continue;
            turned_any = true;
            const ${k.real} gap = (high - low) / 2;
            const ${k.real} tangent = size / (gap + copysign(sqrt(gap * gap + size * size), gap));
            const ${k.real} cosine = 1 / sqrt(1 + tangent * tangent);
            const ${k.number} turn = coupling / size * (tangent * cosine);
            for (int row = 0; row < ${held}; ++row) ${rotate(f"row * {n} + p", f"row * {n} + q", "turn")}
% if not is_svd:
            for (int column = 0; column < ${n}; ++column) {
                ${k.at(f"p * {n} + column")} = ${k.conjugate(k.at(f"column * {n} + p"))};
                ${k.at(f"q * {n} + column")} = ${k.conjugate(k.at(f"column * {n} + q"))};
            }
            ${k.at(f"p * {n} + p")} = ${k.of("low - tangent * size")};
            ${k.at(f"q * {n} + q")} = ${k.of("high + tangent * size")};
            ${k.at(f"p * {n} + q")} = ${k.at(f"q * {n} + p")} = 0;
% endif
        }
    }

    ${k.real} values[${LONGEST_JACOBI_SIDE}];
    int order[${LONGEST_JACOBI_SIDE}];
    for (int column = 0; column < ${n}; ++column) {
% if is_svd:
        ${k.real} own = 0;
        for (int row = 0; row < ${n}; ++row) own = hypot(own, ${k.size_of(k.at(f"row * {n} + column"))});
% else:
        const ${k.real} own = ${value("column")};
% endif
        int place = column;
        for (; place > 0 && values[place - 1] ${"<" if is_svd else ">"} own; --place) {
            values[place] = values[place - 1], order[place] = order[place - 1];
        }
        values[place] = own, order[place] = column;
    }
    for (int column = 0; column < ${n}; ++column) {
        ${routine.store(f"matrix * {n} + column", spectrum="ldexp(values[column], exponent)")}
    }
    ${team.store_all(n, n, vectors=k.at(f"({n} + row) * {n} + order[column]"), turned=k.at(f"row * {n} + order[column]"))}
</%call>
</%def>
