## A work-item for each cell of a patch. A turn of the loop takes every step one row further. What
## the margin and the first rows compute from cells that they cannot see is never stored.
<%! from pyfuse_cl.codegen.marching import MarchingHooks as Hooks %>
<%
    s, index = k.schedule, k.index
    rows, plane_axes = k.extents[0], range(len(s.patch), 0, -1)
    leads = sorted({own.lead for own in s.tracks.values()})
    row_at = {lead: f"row{n}" for n, lead in enumerate(leads)}
    fetching = [step for step in k.steps if step.fetches]
%>
<%def name="moved(rows, lead)">\
% if lead > 0:
(row + ${lead} >= ${rows} ? row + ${lead} - ${rows} : row + ${lead})\
% elif lead < 0:
(row < ${-lead} ? row - ${-lead} + ${rows} : row - ${-lead})\
% else:
row\
% endif
</%def>
<%def name="fetch(steps, ahead)">
% for step in steps:
    {
        const ${k.index} line = ${moved(k.extents[0], k.schedule.tracks[step.node].lead + ahead)};
        next${k.numbers[step.node]}[${ahead}] = ${k.place(step, "line * plane + spot").read()};
    }
% endfor
</%def>
const int item = get_local_id(0) % ${s.group_size};
${index} rest = group, plane = 1, spot = 0;
bool stores = true;
% for axis in plane_axes:
{
    <% extent, core = k.extents[axis], s.cores[axis - 1] %>
    const ${index} patches = (${extent} + ${core - 1}) / ${core};
    const int own = item ${f"% {s.patch[-1]}" if loop.first else f"/ {s.patch[-1]}"} - ${s.margins[axis - 1]};
    const ${index} place = rest % patches * ${core} + own;
    stores &= (own >= 0) & (own < ${core}) & (place < ${extent});
    spot += place * plane, plane *= ${extent}, rest /= patches;
}
% endfor
const ${index} first_row = rest * ${k.size("march")};
const int marched = min(${k.size("march")}, ${rows} - first_row);
## A cell past an edge is the one that follows in C order, and the last row leads to the first.
const ${index} carried = (spot - (spot < 0 ? plane - 1 : 0)) / plane;
spot -= carried * plane;
${index} row = ((first_row - ${s.warm_up} + carried) % ${rows} + ${rows}) % ${rows};
% if len(s.patch) == 1:
const ${index} place1 = spot;
% else:
const ${index} place1 = spot / ${k.extents[2]}, place2 = spot % ${k.extents[2]};
% endif
% for step in k.steps:
  % for age in range(1, s.tracks[step.node].history + 1):
${k.type(step)} ${k.register(step.node, age)} = 0;
  % endfor
  % if s.tracks[step.node].ring:
for (int cell = item; cell < ${k.ring_cells(step.node)}; cell += ${s.group_size}) ${k.ring(step.node)}[cell] = 0;
  % endif
  % if step.fetches:
${k.type(step)} next${k.numbers[step.node]}[${s.ahead}];
  % endif
% endfor
% for ahead in range(s.ahead):
${fetch(fetching, ahead)}
% endfor

#pragma unroll ${s.ahead}
for (int turn = ${-s.warm_up}; turn < marched; ++turn) {
% if s.exchanges:
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
% for lead, name in row_at.items():
    const ${index} ${name} = ${moved(rows, lead)};
% endfor
% for step in fetching:
    const ${k.type(step)} ${k.register(step.node, 0)} = next${k.numbers[step.node]}[0];
  % for ahead in range(1, s.ahead):
    next${k.numbers[step.node]}[${ahead - 1}] = next${k.numbers[step.node]}[${ahead}];
  % endfor
% endfor
    row = ${moved(rows, 1)};
    ${fetch(fetching, s.ahead - 1)}
% for step in k.steps:
    <% track, own = s.tracks[step.node], k.register(step.node, 0) %>
  % if not step.fetches:
    <% (statements, value), inside = k.compute(step, row_at[track.lead]), k.inside(step, row_at[track.lead]) %>
    ${k.type(step)} ${own} = ${"0" if step.base is None else k.read(step, step.base, (0,))};
    ${f"if ({inside}) " * k.needs_branch(step)}{
        ${statements}
        ${own} = ${value if k.needs_branch(step) or step.base is None else f"{inside} ? {value} : {own}"};
    }
  % endif
  % if track.ring:
    ${k.in_ring(step.node, 0)} = ${own};
  % endif
  % if step.node in k.kernel.outputs:
    if (stores & ((uint)(turn + ${track.lead}) < (uint)marched)) {
        ${k.place(step, f"{row_at[track.lead]} * plane + spot").write(own)}
    }
  % endif
% endfor
% for step in k.steps:
  % for age in range(s.tracks[step.node].history, 0, -1):
    ${k.register(step.node, age)} = ${k.register(step.node, age - 1)};
  % endfor
% endfor
}
