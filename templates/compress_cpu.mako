## Keeps the elements where a mask is true. A work-item counts its chunk, and then writes it.

<%def name="chunk()">
    const ${k.index} first = group * ${k.size("chunk")};
    const ${k.index} end = first + min(${k.size("chunk")}, ${k.size("points")} - first);
    __global ${k.index} *found = ${k.scratch(0, k.index, "counts")};
</%def>

<%def name="prepare()">
    ${chunk()}
    ${k.index} total = 0;
    for (${k.index} at = first; at < end; ++at) {
        uchar flag;
        ${k.load(0, "at", "flag")}
        total += flag;
    }
    found[group] = total;
</%def>

<%def name="finish()">
    ${chunk()}
    ${k.index} written = 0;
    for (int other = 0; other < group; ++other) written += found[other];
    const ${k.index} stop = min(written + found[group], ${k.size("results")});
    ## Writing every element, and moving on only from those to keep, needs no branch on the mask.
    for (${k.index} at = first; at < end && written < stop; ++at) {
        uchar flag;
        ${k.result_type} value;
        ${k.load(0, "at", "flag")}
        ${k.load(1, "at", "value")}
        ${k.store("written", "value")}
        written += flag;
    }
</%def>
