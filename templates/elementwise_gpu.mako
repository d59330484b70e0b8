## A work-item for each vector of points, or for a few that lie a work-group apart.
<%namespace name="loops" file="loops.mako"/>
<% sweep, count, stores = k.loop(k.schedule.sweep), k.schedule.vectors, k.kernel.stores %>
const ${k.index} item = group * ${k.group_size * count} + get_local_id(0);
% if count == 1:
if (item < ${sweep.items}) {
    <%loops:one sweep="${sweep}" number="item" args="point, column">
        ${point.store(stores)}
    </%loops:one>
}
% else:
if (item < ${sweep.vectors}) {
    <%
        columns = ["item"] + [f"(item + {n * k.group_size})" for n in range(1, count)]
        points = [sweep.vector(sweep.scope, f"min({own}, {sweep.vectors} - 1)") for own in columns]
    %>
  % for point in points:
    ${point.opening}
    ${point.load_for(stores)}
  % endfor
  % for point, column in zip(points, columns):
    if (${column} < ${sweep.vectors}) {
        ${point.store(stores)}
    }
  % endfor
}
  % if sweep.has_remainder:
if (item == 0) {
    ${loops.remainder(sweep, sweep.scope, lambda point, column: point.store(stores))}
}
  % endif
% endif
