## Keeps the elements where a mask is true. A work-item counts its chunk, and then writes it.
<%! from pyfuse_cl.codegen.routines import RoutineHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>

<%def name="prepare()">
    ${routine.chunk()}
    __global ${k.index} *found = ${k.scratch(0, k.index, "counts")};
    ${k.index} total = 0;
    for (${k.index} at = first; at < end; ++at) {
        uchar flag;
        ${routine.load("mask", "at", "flag")}
        total += flag;
    }
    found[group] = total;
</%def>

<%def name="finish()">
    ${routine.chunk()}
    __global ${k.index} *found = ${k.scratch(0, k.index, "counts")};
    ${k.index} written = 0;
    for (int other = 0; other < group; ++other) written += found[other];
    const ${k.index} stop = min(written + found[group], ${k.size("results")});
    ## Writing every element, and moving on only from those to keep, needs no branch on the mask.
    for (${k.index} at = first; at < end && written < stop; ++at) {
        uchar flag;
        ${k.type("values")} value;
        ${routine.load("mask", "at", "flag")}
        ${routine.load("values", "at", "value")}
        ${routine.store("written", compress="value")}
        written += flag;
    }
</%def>
