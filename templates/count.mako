## Counts how often each bin is named. A CPU runs this with one work-item in each group.

## The result is 64 bits wide and atomics are 32, so a count carries into the high word by itself.
<%def name="add(bin, amount)">
    __global uint *words = (__global uint *)(${k.out} + ${bin});
% if k.may_carry:
    if (atomic_add(words, ${amount}) > ~${amount}) atomic_inc(words + 1);
% else:
    atomic_add(words, ${amount});
% endif
</%def>

<%def name="finish()">
    <% bins, batch = k.size("results"), 1 if k.group_size == 1 else 8 %>
    const int item = get_local_id(0);
    const ${k.index} first = group * ${k.size("chunk")};
    const ${k.index} end = first + min(${k.size("chunk")}, ${k.size("points")} - first);
% if k.local_bins:
    <% tally = k.local("tally", "uint", k.local_bins) %>
    for (int bin = item; bin < ${bins}; bin += ${k.group_size}) ${tally}[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
    for (${k.index} start = first + item; start < end; start += ${batch * k.group_size}) {
        ${k.type(0)} named[${batch}];
        #pragma unroll
        for (int n = 0; n < ${batch}; ++n) {
            const ${k.index} at = min(start + n * ${k.group_size}, end - 1);
            ${k.load(0, "at", "named[n]")}
        }
        #pragma unroll
        for (int n = 0; n < ${batch}; ++n) {
            if (start + n * ${k.group_size} < end && (ulong)named[n] < (ulong)${bins}) {
% if not k.local_bins:
                ${add("named[n]", "1u")}
% elif k.group_size == 1:
                ++${tally}[named[n]];
% else:
                atomic_add(${tally} + named[n], 1u);
% endif
            }
        }
    }
% if k.local_bins:
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = item; bin < ${bins}; bin += ${k.group_size}) {
        const uint count = ${tally}[bin];
        if (count) {
            ${add("bin", "count")}
        }
    }
% endif
</%def>
