## A work-item for each contiguous chunk of rows, or for one split of them.
<%namespace name="loops" file="loops.mako"/>
<%namespace name="stages" file="stages.mako"/>
const int member = 0;
const bool active = true;
% if k.groups:
const ${k.outer.index} split = group / ${k.groups};
group -= split * ${k.groups};
% endif
const ${k.outer.index} first = group * ${k.chunk};
const ${k.outer.index} end = first + min(${k.chunk}, (${k.outer.index})(${k.outer.items} - first));
<%loops:over sweep="${k.outer}" first="first" end="end" args="point, column">
    ${stages.whole_row(k, k.row(point, column))}
</%loops:over>
