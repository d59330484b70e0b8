## Keeps the elements where a mask is true. A work-group counts its chunk, and then writes it.
<%! from pyfuse_cl.codegen.routines import RoutineHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<%namespace name="group_scan" file="group_scan.mako"/>

## The mask at this work-item's `n`th point of the tile at `start`.
<%def name="flag()">
    const ${k.index} at = start + n * ${k.group_size} + item;
    const ${k.index} readable = min(at, end - 1);
    uchar flag;
    ${routine.load("mask", "readable", "flag")}
    flag &= at < end;
</%def>

<%def name="prepare()">
    const int item = get_local_id(0);
    ${routine.chunk()}
    ${k.index} found = 0;
    for (${k.index} start = first; start < end; start += ${k.tile}) {
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) {
            ${flag()}
            found += flag;
        }
    }
    ${group_scan.exclusive("found", "before", "total")}
    if (item == 0) ${k.scratch(0, k.index, "counts")}[group] = total;
</%def>

<%def name="finish()">
    <% flags, kept = k.local("flags", "uchar", k.tile), k.local("kept", "ushort", k.tile) %>
    const int item = get_local_id(0);
    ${routine.chunk()}
    ${k.index} share = 0;
    for (int other = item; other < group; other += ${k.group_size}) {
        share += ${k.scratch(0, k.index, "counts")}[other];
    }
    ${group_scan.exclusive("share", "shares_before", "in_earlier_chunks")}
    ${k.index} written = in_earlier_chunks;
    for (${k.index} start = first; start < end; start += ${k.tile}) {
        ## Neighbouring work-items read neighbouring flags, and then each lists a run of them.
        uchar loaded[${k.per_item}];
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) {
            ${flag()}
            loaded[n] = flag;
        }
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) ${flags}[n * ${k.group_size} + item] = loaded[n];
        barrier(CLK_LOCAL_MEM_FENCE);
        uint run = 0;
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) run |= (uint)${flags}[item * ${k.per_item} + n] << n;
        const ${k.index} found = popcount(run);
        ${group_scan.exclusive("found", "slot", "total")}
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) {
            if (run >> n & 1) ${kept}[slot++] = item * ${k.per_item} + n;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const int count = min(total, ${k.size("results")} - written);
        for (int batch = item; batch < count; batch += ${4 * k.group_size}) {
            ${k.type("values")} values[4];
            #pragma unroll
            for (int n = 0; n < 4; ++n) {
                const ${k.index} at = start + ${kept}[min(batch + n * ${k.group_size}, count - 1)];
                ${routine.load("values", "at", "values[n]")}
            }
            #pragma unroll
            for (int n = 0; n < 4; ++n) {
                const int place = batch + n * ${k.group_size};
                if (place < count) ${routine.store("written + place", compress="values[n]")}
            }
        }
        written += total;
    }
</%def>
