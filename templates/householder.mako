## The workspace holds the matrix by rows, with each reflection's vector below the diagonal, then the
## reflections' weights, and then Q.
<%! from pyfuse_cl.codegen.matrices import MatrixHooks as Hooks %>
<%namespace name="team" file="matrices.mako"/>

## Applies reflection `step` to the columns from `start` on, of a matrix at `origin`. A team takes a few
## columns at a time, and deals the rows out among the work-items that each column has.
<%def name="reflect(weight, origin, width, start)">
    <% across = min(k.team, 32) %>
    <% down, element = k.team // across, k.at(f"{origin} + row * {width} + column") %>
    <% direction = f"row == step ? {k.of('1')} : {k.at(f'row * {k.columns} + step')}" %>
    for (${k.index} left = ${start}; left < ${width}; left += ${across}) {
        ## A reflection with no weight must not spread a NaN.
        const ${k.index} column = left + member % ${across};
        const ${k.index} end_row = column < ${width} && ${"any" * k.is_complex}(${weight} != 0) ? ${k.rows} : 0;
        ${k.number} product = 0;
        ${"#pragma unroll 8" * (k.team > 1)}
        for (${k.index} row = step + member / ${across}; row < end_row; row += ${down}) {
            const ${k.number} own = ${k.conjugate(direction)}, element = ${element};
            product += ${k.times("own", "element")};
        }
% if down > 1:
        <% shares = k.local("shares", k.number, k.team) %>
        barrier(CLK_LOCAL_MEM_FENCE);
        ${shares}[member] = product;
        barrier(CLK_LOCAL_MEM_FENCE);
        product = ${" + ".join(f"{shares}[member % {across} + {n * across}]" for n in range(down))};
% endif
        product = ${k.times(weight, "product")};
        for (${k.index} row = step + member / ${across}; row < end_row; row += ${down}) {
            const ${k.number} own = ${direction};
            ${element} -= ${k.times("own", "product")};
        }
    }
    ${team.meet()}
</%def>

<%def name="factorise()">
<% rows, columns, kept = k.rows, k.columns, k.size("kept") %>
<% below = k.at(f"row * {columns} + step") %>
<%call expr="team.each()">
    const ${k.index} weights = ${rows} * ${columns}, q = weights + ${columns}, steps = min(${rows}, ${columns});
    ${team.load_all("cell")}
    for (${k.index} step = 0; step < steps; ++step) {
        const ${k.number} top = ${k.at(f"step * {columns} + step")};
        ${k.real} largest = 0, squares = 0;
        ${team.share("row", "step + 1", rows)} {
            const ${k.number} value = ${below};
            largest = ${"any" * k.is_complex}(value != value) ? INFINITY : fmax(largest, ${k.largest_part("value")});
        }
        ${team.pool("largest", k.real, "fmax({}, {})")}
        const bool reflects = largest != 0${" || top.y != 0" * k.is_complex};
        largest = clamp(fmax(largest, ${k.largest_part("top")}), ${k.tiny}, 1 / ${k.tiny});
        ${team.share("row", "step", rows)} {
            const ${k.number} value = ${below} / largest;
            squares += ${k.squared("value")};
        }
        ${team.pool("squares", k.real, "{} + {}")}
        const ${k.real} length = -copysign(sqrt(squares) * largest, ${k.real_part("top")});
        const ${k.number} gap = top - ${k.of("length")}, weight = reflects ? -gap / length : ${k.of("0")};
        ${team.share("row", "step", rows)} {
            const ${k.number} value = ${below};
            if (reflects) ${below} = row == step ? ${k.of("length")} : ${k.over("value", "gap")};
        }
        if (member == 0) ${k.at("weights + step")} = weight;
        ${team.meet()}
        ${reflect(k.conjugate("weight"), "0", columns, "step + 1")}
    }
    ${team.store_all(kept, columns, qr_r=f"row > column ? {k.of('0')} : {k.at('cell')}")}
% if k.wants("qr_q"):
    ${team.share("cell", 0, f"{rows} * {kept}")} ${k.at("q + cell")} = ${k.of(f"cell / {kept} == cell % {kept}")};
    ${team.meet()}
    for (${k.index} step = steps - 1; step >= 0; --step) {
        const ${k.number} weight = ${k.at("weights + step")};
        ${reflect("weight", "q", kept, "step")}
    }
    ${team.store_all(rows, kept, qr_q=k.at("q + cell"))}
% endif
</%call>
</%def>
