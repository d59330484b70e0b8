## A team of work-items for each row, or for each vector of neighbouring rows.
<%! from pyfuse_cl.codegen.staged import StagedHooks as Hooks %>
<%namespace name="loops" file="loops.mako"/>
<%namespace name="stages" file="stages.mako"/>
const int local_id = get_local_id(0);
% if k.team.across:
const int seat = local_id % ${k.team.rows}, member = local_id / ${k.team.rows};
% else:
const int seat = local_id / ${k.team.size}, member = local_id % ${k.team.size};
% endif
% if k.groups:
const ${k.index} split = group / ${k.groups};
group -= split * ${k.groups};
% endif
const ${k.index} wanted = group * ${k.team.rows} + seat;
const bool active = wanted < ${k.outer.items} && member < ${k.team.size};
## Idle members of a team still meet its barriers, so they stand on the last row.
const ${k.index} item = min(wanted, (${k.index})(${k.outer.items} - 1));
${"" if k.team.shared else "if (active) "}{
    <%loops:one sweep="${k.outer}" number="item" args="point, column">
        ${stages.whole_row(k.row(point, column))}
    </%loops:one>
}
