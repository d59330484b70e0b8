## What the products on NVIDIA's matrix units share. matmul_gpu.mako is their portable twin.
<%namespace name="tiles" file="tiles.mako"/>

<%def name="begin()">
    <% warps_across = k.schedule.right.tile // (8 * k.line_parts) %>
    const int local_id = get_local_id(0) % ${k.group_size};
    const uint lane = local_id % 32, warp = local_id / 32;
    const uint down = warp / ${warps_across} * ${16 * k.lines}, across = warp % ${warps_across} * ${8 * k.line_parts};
    ${tiles.origin()}
% for name, factor, _ in k.sides:
    __local ${k.held} *${name} = ${k.slabs(name, factor)};
% endfor
% for name in ("sums", "totals")[: 1 + k.schedule.blocked]:
    ${k.summed} ${name}[${4 * k.lines * k.line_parts}] = {0};
% endfor
    int filled = 0, ready = 0;
    ${k.index} ahead = ${k.first_term};
</%def>

## Starts one share of the copies of the terms `ahead`, into the slabs that are being `filled`.
<%def name="fill(share=0, shares=1)">
% for side in k.sides:
    ${copy(*side, share, shares)}
% endfor
% if share == shares - 1:
    __asm__ __volatile__("cp.async.commit_group;" ::: "memory");
% endif
</%def>

<%def name="await_all_but(latest)">
    __asm__ __volatile__("cp.async.wait_group ${latest};" ::: "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
</%def>

## Places past the edge repeat the last one, and are never stored. Terms past the end are zero.
<%def name="copy(name, factor, origin, share, shares)">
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

<%def name="carry()">
% if k.schedule.blocked:
    if (ahead % 512 == 0) {
        #pragma unroll
        for (int cell = 0; cell < ${4 * k.lines * k.line_parts}; ++cell) totals[cell] += sums[cell], sums[cell] = 0;
    }
% endif
</%def>

<%def name="finish()">
    <% s, lines, parts = k.schedule, k.lines, k.line_parts %>
    __asm__ __volatile__("cp.async.wait_all;" ::: "memory");
    #pragma unroll
    for (int pair = 0; pair < ${2 * lines * parts}; ++pair) {
        const ${k.index} row = first_row + (int)(down + pair / ${2 * parts} * 16 + pair % 2 * 8 + lane / 4);
        const ${k.index} column = first_column + (int)(across + pair / 2 % ${parts} * 8 + lane % 4 * 2);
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
</%def>
