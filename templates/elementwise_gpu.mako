## A work-item for each vector of points.
<%namespace name="loops" file="loops.mako"/>
const ${k.loop.index} item = group * ${k.schedule.group_size} + get_local_id(0);
if (item < ${k.loop.items}) {
    <%loops:one sweep="${k.loop}" number="item" args="point, column">
        ${point.store(k.schedule.kernel.stores)}
    </%loops:one>
}
