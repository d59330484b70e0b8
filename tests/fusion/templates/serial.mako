## One work-item makes every point.
<%namespace name="loops" file="loops.mako"/>
<% sweep = k.loop(k.schedule.sweep) %>
// serial
<%loops:over sweep="${sweep}" first="0" end="${sweep.items}" args="point, column">
    ${point.store(k.kernel.stores)}
</%loops:over>
