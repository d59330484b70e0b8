## A work-item for each contiguous chunk of vectors.
<%namespace name="loops" file="loops.mako"/>
<% chunk = k.loop.scope.frame.size("chunk", k.schedule.chunk) %>
const ${k.loop.index} first = group * ${chunk};
const ${k.loop.index} end = first + min(${chunk}, (${k.loop.index})(${k.loop.items} - first));
<%loops:over sweep="${k.loop}" first="first" end="end" args="point, column">
    ${point.store(k.schedule.kernel.stores)}
</%loops:over>
