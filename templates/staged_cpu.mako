## A work-item for each contiguous chunk of rows, or for one split of them.
<%! from pyfuse_cl.codegen.staged import StagedHooks as Hooks %>
<%namespace name="loops" file="loops.mako"/>
<%namespace name="stages" file="stages.mako"/>
const int member = 0;
const bool active = true;
% if k.groups:
const ${k.index} split = group / ${k.groups};
group -= split * ${k.groups};
% endif
const ${k.index} first = group * ${k.size("chunk")};
const ${k.index} end = first + min(${k.size("chunk")}, (${k.index})(${k.outer.items} - first));
<%loops:over sweep="${k.outer}" first="first" end="end" args="point, column">
    ${stages.whole_row(k.row(point, column))}
</%loops:over>
