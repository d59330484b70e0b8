## Union-find, in which a parent comes before its children. Only a root is ever linked, and that
## atomically, so shortening a path with plain stores loses no link.
<%!
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks
    from pyfuse_cl.codegen.spelling import shifted
    from pyfuse_cl.promotion import INT32

    STRETCH = 16  # of a run, whose points all start with one parent
%>
<%namespace name="routine" file="routine.mako"/>

<%def name="find(node)">
    for (int parent = parents[${node}]; parent != ${node};) {
        const int above = parents[parent];
        if (above != parent) parents[${node}] = above;
        ${node} = parent, parent = above;
    }
</%def>

<%def name="unite(first, second)">
    for (int own = ${first}, other = ${second};;) {
        ${find("own")}
        ${find("other")}
        const int later = max(own, other);
        if (own == other || atomic_cmpxchg(parents + later, later, min(own, other)) == later) break;
    }
</%def>

## A CPU takes whole rows, each from `at` on.
<%def name="rows()">
    <% wide = k.size(f"n{len(k.instruction.shape) - 1}") %>
    for (int at = group * ${k.size("chunk")}; at - group * ${k.size("chunk")} < ${k.size("chunk")} && at < ${k.size("points")}; at += ${wide}) {
        const int wide = ${wide};
        ${caller.body()}
    }
</%def>

## Declares the point `near` at one of the offsets, and whether its first `axes` are `inside`.
<%def name="neighbour(axes)">
    <% rank = len(k.instruction.shape) %>
    int near = 0, along;
    bool inside = true;
% for axis in range(rank):
    along = c${axis} + ${k.table("offsets")}[neighbour * ${rank} + ${axis}];
  % if axis < axes:
    inside &= (uint)along < (uint)${k.size(f"n{axis}")};
  % endif
    near = near * ${k.size(f"n{axis}")} + along;
% endfor
</%def>

<%def name="start()">
    <% mask, parents = k.table("mask"), k.scratch(0, "int", "forest") %>
% if k.frame.target.kind == "cpu":
    <%call expr="rows()">
        ## Each point's parent is the greatest start so far, which a vector finds by doubling.
        int x = 0, latest = -1;
        for (; x + 16 <= wide && ${k.size("has_runs")}; x += 16) {
            const int16 is_set = -convert_int16(vload16(0, ${mask} + at + x));
            int16 starts = is_set ? (int16)(0) : at + x + (int16)(${", ".join(map(str, range(1, 17)))});
  % for step in (1, 2, 4, 8):
            starts = max(starts, ${shifted("starts", step, "0", INT32, 16)});
  % endfor
            starts = max(starts, max(latest, at));
            vstore16(starts | ~is_set, 0, ${parents} + at + x);
            latest = starts.sf;
        }
        for (latest = max(latest, at); x < wide; ++x) {
            ${parents}[at + x] = ${mask}[at + x] ? latest : -1;
            latest = ${mask}[at + x] && ${k.size("has_runs")} ? latest : at + x + 1;
        }
    </%call>
% else:
    <%call expr="routine.shared(k.size('points'))">
        int parent = -1;
        if (${mask}[at]) {
            const int along = (uint)at % ${k.size(f"n{len(k.instruction.shape) - 1}")};
            const int least = at - ${k.size("has_runs")} * min(along, (along - 1) % ${STRETCH} + 1);
            for (parent = at; parent > least && ${mask}[parent - 1];) --parent;
        }
        ${parents}[at] = parent;
    </%call>
% endif
</%def>

## Where two runs go side by side, only their first points need join them.
<%def name="join()">
    <% mask, rank, has_runs = k.table("mask"), len(k.instruction.shape), k.size("has_runs") %>
    volatile __global int *parents = ${k.scratch(0, "int", "forest")};
% if k.frame.target.kind == "cpu":
    <%call expr="rows()">
        ${routine.coordinates("at", rank)}
        for (int neighbour = 0; neighbour < ${k.size("neighbours")}; ++neighbour) {
            ${neighbour(rank - 1)}
            __global const uchar *here = ${mask} + at, *there = ${mask} + near;
            for (int first = max(-along, 0), end = wide - max(along, 0), x = first; x < end && inside;) {
                ulong meets = here[x] & there[x] & ~(x > first && ${has_runs} && here[x - 1] && there[x - 1]);
                const int step = x > first && x + 8 <= end ? 8 : 1;
                if (step > 1) {
                    const ulong before = as_ulong(vload8(0, here + x - 1) & vload8(0, there + x - 1));
                    meets = as_ulong(vload8(0, here + x) & vload8(0, there + x)) & ~(before * ${has_runs});
                }
                while (meets) {
                    const int bit = 63 - clz(meets);
                    ${unite("at + x + bit / 8", "near + x + bit / 8")}
                    meets ^= 1ul << bit;
                }
                x += step;
            }
        }
    </%call>
% else:
    <%call expr="routine.shared(k.size('points'))">
        if (!${mask}[at]) continue;
        ${routine.coordinates("at", rank)}
        const bool is_in_run = ${has_runs} && c${rank - 1} && ${mask}[at - 1];
        for (int neighbour = 0; neighbour < ${k.size("neighbours")}; ++neighbour) {
            ${neighbour(rank)}
            if (!inside || !${mask}[near] || (is_in_run && along && ${mask}[near - 1])) continue;
            ${unite("at", "near")}
        }
    </%call>
% endif
</%def>

<%def name="finish()">
    volatile __global int *parents = ${k.scratch(0, "int", "forest")};
    int latest = -1, root = -1;
    <%call expr="routine.shared(k.size('points'))">
        const int own = parents[at];
        if (own != latest) {
            latest = root = own;
            if (own >= 0) {
                ${find("root")}
            }
        }
        ${routine.store("at", components="root")}
    </%call>
</%def>
