## Union-find, in which a parent comes before its children. Only a root is ever linked, and that
## atomically, so shortening a path with plain stores loses no link.
<%!
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks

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

<%def name="start()">
    <% mask = k.table("mask") %>
    <%call expr="routine.shared(k.size('points'))">
        int parent = -1;
        if (${mask}[at]) {
            const int along = (uint)at % ${k.size(f"n{len(k.instruction.shape) - 1}")};
            const int least = at - ${k.size("has_runs")} * min(along, (along - 1) % ${STRETCH} + 1);
            for (parent = at; parent > least && ${mask}[parent - 1];) --parent;
        }
        ${k.scratch(0, "int", "forest")}[at] = parent;
    </%call>
</%def>

<%def name="join()">
    <% mask, rank = k.table("mask"), len(k.instruction.shape) %>
    volatile __global int *parents = ${k.scratch(0, "int", "forest")};
    <%call expr="routine.shared(k.size('points'))">
        if (!${mask}[at]) continue;
        ${routine.coordinates("at", rank)}
        const bool is_in_run = ${k.size("has_runs")} && c${rank - 1} && ${mask}[at - 1];
        for (int neighbour = 0; neighbour < ${k.size("neighbours")}; ++neighbour) {
            int other = 0, own = at, along;
            bool inside = true;
  % for axis in range(rank):
            along = c${axis} + ${k.table("offsets")}[neighbour * ${rank} + ${axis}];
            inside &= (uint)along < (uint)${k.size(f"n{axis}")};
            other = other * ${k.size(f"n{axis}")} + along;
  % endfor
            ## Where two runs go side by side, their first points have joined them.
            if (!inside || !${mask}[other] || (is_in_run && along && ${mask}[other - 1])) continue;
            while (true) {
                ${find("own")}
                ${find("other")}
                const int later = max(own, other);
                if (own == other || atomic_cmpxchg(parents + later, later, min(own, other)) == later) break;
            }
        }
    </%call>
</%def>

<%def name="finish()">
    volatile __global int *parents = ${k.scratch(0, "int", "forest")};
    <%call expr="routine.shared(k.size('points'))">
        int root = parents[at];
        if (root >= 0) {
            ${find("root")}
        }
        ${routine.store("at", components="root")}
    </%call>
</%def>
