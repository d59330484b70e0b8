## Exchanges between the work-items that share a row. Every item of the group must reach them.
<%! from pyfuse_cl.codegen.spelling import register_type %>
<%namespace name="folds" file="folds.mako"/>

## A read whose value outlives a barrier. PoCL 7 would repeat it after the barrier, too late.
<%def name="held(array, dtype, width, index)">\
((volatile __local ${register_type(dtype, width)} *)${array})[${index}]\
</%def>

## Leaves the fold of all members' totals in every member.
<%def name="combine(team, total)">
% if team.shared and team.warp_members:
    ${combine_by_shuffles(team, total)}
% elif team.shared:
    <%
        arrays = [team.exchange(dtype, total.width, n) for n, (_, dtype) in enumerate(total.fields)]
        pitch = team.rows if team.across else "1"
    %>
  % for array, name in zip(arrays, total.names):
    ${array}[local_id] = ${name};
  % endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = ${team.half}; distance > 0; distance >>= 1) {
        if (member < distance && member + distance < ${team.size}) {
            ${folds.merge(total, [f"{array}[local_id + distance * {pitch}]" for array in arrays])}
  % for array, name in zip(arrays, total.names):
            ${array}[local_id] = ${name};
  % endfor
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
  % for array, (name, dtype) in zip(arrays, total.fields):
    ${name} = ${held(array, dtype, total.width, f"local_id - member * {pitch}")};
  % endfor
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
</%def>

<%def name="butterfly(team, total, members)">
    #pragma unroll
    for (int distance = ${members // 2}; distance > 0; distance >>= 1) {
        ${folds.merge(total, [team.frame.shuffled(name, dtype, "local_id ^ distance") for name, dtype in total.fields])}
    }
</%def>

<%def name="combine_by_shuffles(team, total)">
    ${butterfly(team, total, team.warp_members)}
% if team.warps > 1:
  % for number, (name, dtype) in enumerate(total.fields):
    if (local_id % ${team.warp} == 0) ${team.exchange(dtype, 1, number)}[local_id / ${team.warp}] = ${name};
  % endfor
    barrier(CLK_LOCAL_MEM_FENCE);
  % for number, (name, dtype) in enumerate(total.fields):
    ${name} = ${team.exchange(dtype, 1, number)}[seat * ${team.warps} + local_id % ${team.warps}];
  % endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    ${butterfly(team, total, team.warps)}
% endif
</%def>

## From each member's `own`: `before`, the fold of the earlier members', and `whole`, of all.
<%def name="prefix(team, total)">
% if not team.shared:
    const ${total.type} before = ${total.identity}, whole = own;
% elif team.warp_members:
    <% lanes = team.warp_members %>
    #pragma unroll
    for (int distance = 1; distance < ${lanes}; distance *= 2) {
        const ${total.type} earlier = ${team.frame.shuffled("own", total.dtype, f"(local_id - distance) & {team.warp - 1}")};
        if (local_id % ${lanes} >= distance) own = ${total.combined("earlier", "own")};
    }
    ${total.type} before = ${team.frame.shuffled("own", total.dtype, f"(local_id - 1) & {team.warp - 1}")};
    if (local_id % ${lanes} == 0) before = ${total.identity};
    ${total.type} whole = ${team.frame.shuffled("own", total.dtype, f"(local_id | {lanes - 1}) & {team.warp - 1}")};
  % if team.warps > 1:
    <% array = team.exchange(total.dtype, 1) %>
    if (local_id % ${team.warp} == 0) ${array}[local_id / ${team.warp}] = whole;
    barrier(CLK_LOCAL_MEM_FENCE);
    whole = ${total.identity};
    #pragma unroll
    for (int warp = 0; warp < ${team.warps}; ++warp) {
        if (warp == member / ${team.warp}) before = ${total.combined("whole", "before")};
        const ${total.type} next = ${array}[seat * ${team.warps} + warp];
        whole = ${total.combined("whole", "next")};
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  % endif
% else:
    <% array = team.exchange(total.dtype, 1) %>
    ${array}[local_id] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = 1; distance < ${team.size}; distance *= 2) {
        const ${total.type} earlier = member >= distance ? ${held(array, total.dtype, 1, "local_id - distance")} : ${total.identity};
        barrier(CLK_LOCAL_MEM_FENCE);
        own = ${total.combined("earlier", "own")};
        ${array}[local_id] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const ${total.type} before = member > 0 ? ${held(array, total.dtype, 1, "local_id - 1")} : ${total.identity};
    const ${total.type} whole = ${held(array, total.dtype, 1, f"local_id - member + {team.size} - 1")};
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
</%def>
