## A work-group of one for each row.
<%! from pyfuse_cl.codegen.routines import RoutineHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>

<%def name="rank()">
    const ${k.index} start = group * ${k.size("length")}, end = start + ${k.size("length")};
    for (${k.index} at = start; at < end; ++at) {
        ${k.type("keys")} key, other;
        ${routine.load("keys", "at", "key")}
        int before = 0;
        for (${k.index} rival = start; rival < end; ++rival) {
            ${routine.load("keys", "rival", "other")}
            before += other < key || (other == key && rival < at);
        }
        ${k.scratch(0, "int", "ranks")}[at] = before;
    }
</%def>

<%def name="place()">
    for (int column = 0; column < ${k.size("length")}; ++column) {
        const ${k.index} at = group * ${k.size("length")} + column;
        const int rank = ${k.scratch(0, "int", "ranks")}[at];
        ${k.type("keys")} key;
        ${routine.load("keys", "at", "key")}
        if (rank < ${k.size("count")}) {
            const ${k.index} to = group * ${k.size("count")} + rank;
            ${routine.store("to", smallest="key", argsmallest="column")}
        } else if (rank == ${k.size("count")}) {
            ${k.type("bounds")} bound;
            ${routine.load("bounds", "group", "bound")}
            ${routine.store("group", next="min(key, bound)")}
        }
    }
</%def>
