## Counts how often each bin is named. A CPU runs this with one work-item in each group.
<%! from pyfuse_cl.codegen.routines import RoutineHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>

## The result is 64 bits wide and atomics are 32, so a count carries into the high word by itself.
<%def name="add(bin, amount)">
    __global uint *words = (__global uint *)(${k.out("count")} + ${bin});
% if k.schedule.sizes["points"] >= 2**32:
    if (atomic_add(words, ${amount}) > ~${amount}) atomic_inc(words + 1);
% else:
    atomic_add(words, ${amount});
% endif
</%def>

<%def name="note(bin)">
% if not k.tile:
    ${add(bin, "1u")}
% elif k.group_size == 1:
    ++${k.local("tally", "uint", k.tile)}[${bin}];
% else:
    atomic_add(${k.local("tally", "uint", k.tile)} + ${bin}, 1u);
% endif
</%def>

<%def name="finish()">
    <% bins, batch = k.size("results"), 8 %>
    const int item = get_local_id(0);
    ${routine.chunk()}
% if k.tile:
    <% tally = k.local("tally", "uint", k.tile) %>
    for (int bin = item; bin < ${bins}; bin += ${k.group_size}) ${tally}[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
% if k.group_size == 1:
    <%call expr="routine.each('first', 'end', 'bins')">
        if ((ulong)bins < (ulong)${k.size("results")}) {
            ${note("bins")}
        }
    </%call>
% else:
    for (${k.index} start = first + item; start < end; start += ${batch * k.group_size}) {
        ${k.type("bins")} named[${batch}];
        #pragma unroll
        for (int n = 0; n < ${batch}; ++n) {
            const ${k.index} at = min(start + n * ${k.group_size}, end - 1);
            ${routine.load("bins", "at", "named[n]")}
        }
        #pragma unroll
        for (int n = 0; n < ${batch}; ++n) {
            if (start + n * ${k.group_size} < end && (ulong)named[n] < (ulong)${bins}) {
                ${note("named[n]")}
            }
        }
    }
% endif
% if k.tile:
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = item; bin < ${bins}; bin += ${k.group_size}) {
        const uint count = ${tally}[bin];
        if (count) {
            ${add("bin", "count")}
        }
    }
% endif
</%def>
