## Products on NVIDIA's matrix units. matmul_gpu.mako is its portable twin. While one slab of the
## factors is multiplied, the next are on their way into local memory.
<%! from pyfuse_cl.codegen.matrix_units import UnitHooks as Hooks %>
<%namespace name="tiles" file="tiles.mako"/>
<%
    s = k.schedule
    index, depth, stages = k.index, k.unit.depth, k.unit.stages
    lines, parts = s.left.patch // 2, s.right.patch // 2  # of 16 rows and of 8 columns, in a warp
    warps_across, count = s.right.tile // (8 * parts), 4 * lines * parts
    sides = [("left", s.left, "first_row"), ("right", s.right, "first_column")]
    levels = range(0, depth, 16 if k.halves else 8)
    # With time to spare, copies go between the products, so that no read queues behind them all.
    spread = [side for side in sides if side[1].direct and side[1].width > 1 and stages > 2]
%>
<%def name="gather()">${tiles.gather()}</%def>

## Places past the edge repeat the last one, and are never stored. Terms past the end are zero.
<%def name="copy(name, factor, origin, share=0, shares=1)">
    <%
        length, width, size = k.line_length(factor), factor.width, factor.tile * k.unit.depth
        across, nbytes = length // width, width * k.unit.held.itemsize
        pieces = size // width // k.group_size
    %>
% if pieces * share // shares < pieces * (share + 1) // shares:
    #pragma unroll ${"" if factor.direct and width > 1 else 16 if width == 1 else 4}
    for (int piece = ${pieces * share // shares}; piece < ${pieces * (share + 1) // shares}; ++piece) {
        const int fast = local_id % ${across} * ${width}, slow = local_id / ${across} + piece * ${k.group_size // across};
        const ${k.index} at = min(${origin} + ${"slow" if factor.deep else "fast"}, ${k.extent(factor)} - ${1 if factor.deep else width});
        const ${k.index} term = ahead + ${"fast" if factor.deep else "slow"};
        __local ${k.held} *spot = ${name} + filled * ${size} + slow * ${length} + (fast ^ ${k.permutation(factor, "(uint)slow")});
% if factor.direct:
        <% statements, source = k.source(factor, "at", "term") %>
        ${statements}
        __asm__ __volatile__("cp.async.${"cg" if nbytes == 16 else "ca"}.shared.global [%0], [%1], ${nbytes}, %2;"
            :: "r"((uint)(size_t)spot), "l"(${source}), "r"(term < ${k.end_term} ? ${nbytes} : 0) : "memory");
% else:
        ${k.type(width)} next;
        ${tiles.load(factor, "next", "at", f"min(term, {k.end_term} - {width if factor.deep else 1})", width, factor.deep)}
        next = term < ${k.end_term} ? next : (${k.type(width)})(0);
        ${k.write(factor, "next", "spot")}
% endif
    }
% endif
</%def>

## A warp's share of one step: 8 terms as float64 numbers, or 16 as pairs of float16.
<%def name="fragments(name, factor, start, level, places)">
    <% length = k.line_length(factor) %>
    ${"uint" if k.halves else "double"} ${name}_held[${places // 4}];
% for n in range(places // 16 if k.halves else places // 4):
    <%
        if not k.halves:
            eighth, half = (n // 4 * 2 + n % 2, n // 2 % 2) if name == "left" else divmod(n, 2)
            place, term = (start, 8 * eighth, "lane / 4"), ("0", level + 4 * half, "lane % 4")
        else:  # An instruction takes its operands from neighbouring registers.
            eighths = ("lane / 8 % 2 * 8", "lane / 16 * 8")[:: 1 if name == "left" else -1]
            place = (start, 16 * n, eighths[0] + " + lane % 8" * factor.deep)
            term = ("0", level, eighths[1] + " + lane % 8" * (not factor.deep))
        line, along = (place, term) if factor.deep else (term, place)
        # Only the lane's own part of the line's number bears on the permutation.
        spot = f"{name}_slab + ({line[0]} + {line[2]}) * {length} + {line[1] * length}"
        spot += f" + (({' + '.join(map(str, along))}) ^ {k.permutation(factor, line[2])})"
    %>
  % if k.halves:
    __asm__ __volatile__("ldmatrix.sync.aligned.m8n8.x4${"" if factor.deep else ".trans"}.shared.b16 {%0, %1, %2, %3}, [%4];"
        : ${", ".join(f'"=r"({name}_held[{4 * n + word}])' for word in range(4))}
        : "r"((uint)(size_t)(${spot})) : "memory");
  % else:
    ${name}_held[${n}] = *(${spot});
  % endif
% endfor
</%def>

const int local_id = get_local_id(0) % ${k.group_size};
const uint lane = local_id % 32;
const uint down = local_id / ${32 * warps_across} * ${16 * lines}, across = local_id / 32 % ${warps_across} * ${8 * parts};
${tiles.origin()}
% for name, factor, _ in sides:
__local ${k.held} *${name} = ${k.slabs(name, factor)};
% endfor
${k.summed} sums[${count}] = {0}${f", totals[{count}] = {{0}}" if s.blocked else ""};

int filled = 0;
${index} ahead = ${k.first_term};
#pragma unroll 1
for (; filled < ${stages - 1}; ++filled, ahead += ${depth}) {
% for side in sides:
    ${copy(*side)}
% endfor
    __asm__ __volatile__("cp.async.commit_group;" ::: "memory");
}
for (; ahead < ${k.end_term} + ${(stages - 1) * depth}; ahead += ${depth}) {
    __asm__ __volatile__("cp.async.wait_group ${stages - 2};" ::: "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
    const int ready = filled == ${stages - 1} ? 0 : filled + 1;
% for side in sides:
  % if side not in spread:
    ${copy(*side)}
  % endif
% endfor
% for name, factor, _ in sides:
    __local const ${k.held} *${name}_slab = ${name} + ready * ${factor.tile * depth};
% endfor
% for level in levels:
    {
        ${fragments("right", s.right, "across", level, 8 * parts)}
        ${fragments("left", s.left, "down", level, 16 * lines)}
  % for line in range(lines):
    % for part in range(parts):
        ${k.mma([f"sums[{4 * (line * parts + part) + n}]" for n in range(4)], [f"left_held[{4 * line + n}]" for n in range(4)], [f"right_held[{2 * part + n}]" for n in (0, 1)])}
    % endfor
    % for side in spread:
        ${copy(*side, levels.index(level) * lines + line, len(levels) * lines)}
    % endfor
  % endfor
    }
% endfor
    __asm__ __volatile__("cp.async.commit_group;" ::: "memory");
    filled = ready;
% if s.blocked:
    if (ahead % 512 == 0) {
        #pragma unroll
        for (int cell = 0; cell < ${count}; ++cell) totals[cell] += sums[cell], sums[cell] = 0;
    }
% endif
}
__asm__ __volatile__("cp.async.wait_all;" ::: "memory");

#pragma unroll
for (int pair = 0; pair < ${count // 2}; ++pair) {
    const ${index} row = first_row + (int)(down + pair / ${2 * parts} * 16 + pair % 2 * 8 + lane / 4);
    const ${index} column = first_column + (int)(across + pair / 2 % ${parts} * 8 + lane % 4 * 2);
    <% cells = [f"sums[2 * pair + {n}]" + f" + totals[2 * pair + {n}]" * s.blocked for n in (0, 1)] %>
    const ${k.type(2)} two = (${k.type(2)})(${", ".join(map(k.rounded, cells))});
    if (row < ${k.rows} && column < ${k.columns}) {
% if s.right.variable.extent % 2 == 0:
        ${k.store("two", "row", "column", 2)}
% else:
        #pragma unroll 1
        for (int second = 0; second < 2 && column + second < ${k.columns}; ++second) {
            const ${k.type()} one = second ? two.s1 : two.s0;
            ${k.store("one", "row", "column + second", 1)}
        }
% endif
    }
}
