## A work-item for each vector of points.
<%namespace name="loops" file="loops.mako"/>
<% sweep = k.loop(k.schedule.sweep) %>
const ${k.index} item = group * ${k.group_size} + get_local_id(0);
if (item < ${sweep.items}) {
    <%loops:one sweep="${sweep}" number="item" args="point, column">
        ${point.store(k.kernel.stores)}
    </%loops:one>
}
