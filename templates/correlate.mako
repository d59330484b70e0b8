## A work-group for each tile of the sums. It stages a run of the taps, and the stretch of signal
## that they cover. A CPU runs this with one work-item in each group.
<%!
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks
    from pyfuse_cl.fusion.fusers.correlation import SUMS_PER_ITEM, TAPS_AT_ONCE
%>
<%namespace name="routine" file="routine.mako"/>

<%def name="fma(first, second, total, width=1)">${k.frame.call("fma", (k.dtype("signal"),) * 3, k.dtype("signal"), (first, second, total), width)}</%def>

## Consecutive sums share a window of the signal that slides through registers.
<%def name="sliding()">
    <% real, run = k.type("signal"), SUMS_PER_ITEM %>
    ${real} window[${2 * run}], sums[${run}] = {0};
    #pragma unroll
    for (int n = 0; n < ${run}; ++n) window[n] = stretch[item * ${run} + n];
    for (int base = 0; base < used; base += ${run}) {
        #pragma unroll
        for (int n = 0; n < ${run}; ++n) window[${run} + n] = stretch[item * ${run} + base + ${run} + n];
        #pragma unroll
        for (int step = 0; step < ${run}; ++step) {
            if (base + step < used) {
                const ${real} weight = weights[base + step];
                #pragma unroll
                for (int n = 0; n < ${run}; ++n) sums[n] = ${fma("window[step + n]", "weight", "sums[n]")};
            }
        }
        #pragma unroll
        for (int n = 0; n < ${run}; ++n) window[n] = window[${run} + n];
    }
    #pragma unroll
    for (int n = 0; n < ${run}; ++n) totals[item * ${run} + n] += sums[n];
</%def>

<%def name="in_vectors()">
    <% vector = k.type("signal", 16) %>
    for (int place = 0; place < ${k.tile} && first + place < ${k.size("count")}; place += 64) {
        ${vector} sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0;
        for (int tap = 0; tap < used; ++tap) {
            const ${vector} weight = (${vector})(weights[tap]);
% for part in range(4):
            const ${vector} run${part} = vload16(${part}, stretch + place + tap);
            sum${part} = ${fma(f"run{part}", "weight", f"sum{part}", 16)};
% endfor
        }
% for part in range(4):
        vstore16(vload16(${part}, totals + place) + sum${part}, ${part}, totals + place);
% endfor
    }
</%def>

<%def name="slide()">
    <% real, index, length = k.type("signal"), k.index, k.size("length") %>
    <% k.local("stretch", real, k.tile + TAPS_AT_ONCE), k.local("weights", real, TAPS_AT_ONCE) %>
    <% k.local("totals", real, k.tile), k.local("unbounded", "int", 1) %>
    const int item = get_local_id(0);
    const ${index} first = group * ${k.tile};
    for (int place = item; place < ${k.tile}; place += ${k.group_size}) totals[place] = 0;
    if (item == 0) unbounded[0] = 0;
    for (${index} start = 0; start < ${k.size("taps")}; start += ${TAPS_AT_ONCE}) {
        const long origin = (long)first + start - ${k.size("before")};
        const int used = min((${index})${TAPS_AT_ONCE}, ${k.size("taps")} - start);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int place = item; place < ${k.tile + TAPS_AT_ONCE}; place += ${k.group_size}) {
            ${real} element = 0;
            if ((ulong)(origin + place) < (ulong)${length}) ${routine.load("signal", f"({index})(origin + place)", "element")}
            stretch[place] = element;
        }
        for (int tap = item; tap < used; tap += ${k.group_size}) {
            ${real} weight;
            ${routine.load("taps", "start + tap", "weight")}
            weights[tap] = weight;
            if (!isfinite(weight)) atomic_or(unbounded, 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (unbounded[0]) {
            ## A zero past the signal's end would turn an infinite tap into NaN.
            for (int place = item; place < ${k.tile}; place += ${k.group_size}) {
                for (int tap = 0; tap < used; ++tap) {
                    if ((ulong)(origin + place + tap) < (ulong)${length}) totals[place] += stretch[place + tap] * weights[tap];
                }
            }
        } else {
            ${in_vectors() if k.frame.target.kind == "cpu" else sliding()}
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int place = item; place < ${k.tile} && first + place < ${k.size("count")}; place += ${k.group_size}) {
        ${routine.store("first + place", correlate="totals[place]")}
    }
</%def>
