## A work-item for each contiguous chunk of vectors.
<%namespace name="loops" file="loops.mako"/>
<% sweep, chunk = k.loop(k.schedule.sweep), k.size("chunk") %>
const ${k.index} first = group * ${chunk};
const ${k.index} end = first + min(${chunk}, (${k.index})(${sweep.items} - first));
<%loops:over sweep="${sweep}" first="first" end="end" args="point, column">
    ${point.store(k.kernel.stores)}
</%loops:over>
