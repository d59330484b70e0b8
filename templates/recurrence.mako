## A work-group takes a few chunks of lines, in its *slots*. On a CPU those are the lanes of a vector.
## On a GPU each has a work-item, and the others help to load and store.
## All chunks make the same number of steps, so the last one ends with the line's final state.
<%!
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks

    CAPACITIES = {"direct": (1, 2, 4, 8, 16), "sections": (2, 4, 8), "causal": (1,), "anticausal": (1,)}
%>
<%namespace name="routine" file="routine.mako"/>

<%def name="item(lane)">
    const int item = get_local_id(0) < ${k.schedule.sizes["slots"]} ? group * ${k.schedule.sizes["slots"]} + (int)get_local_id(0) + ${lane} : INT_MAX;
</%def>

<%def name="place(lane)">
    <% length, inner, chunks = k.size("n1"), k.size("n2"), k.size("chunks") %>
    ${item(lane)}
    const bool exists = item < ${k.size("lines")} * ${chunks};
    const uint own = exists ? item : 0;
    const int across = own % ${inner}, part = own / ${inner} % ${chunks}, outer = own / ${inner} / ${chunks};
    const int first = part * ${k.size("chunk")}, end = exists ? min(first + ${k.size("chunk")}, ${length}) : 0;
    const int line = outer * ${inner} + across, states = outer * ${k.size("states")} * ${inner} + across;
    const int stride = ${"-" if k.instruction.fold == "anticausal" else ""}${inner};
    const int origin = (outer * ${length} + (stride < 0 ? ${length} - 1 : 0)) * ${inner} + across;
</%def>

<%def name="clear()">
    for (int lane = 0; lane < ${k.lanes}; ++lane) {
        ${item("lane")}
        if (item < ${k.size("lines")}) ${k.scratch(0, "int", "spoiled")}[item] = INT_MAX;
    }
</%def>

## Takes `y` from a sample to its result. The operations and their order are SciPy's.
<%def name="step(capacity)">
    <% fold, vector = k.instruction.fold, k.type("coefficients", k.lanes) %>
% if fold == "direct":
    const ${vector} x = y;
    y = z[0] + c[0] * x;
  % for n in range(capacity):
    z[${n}] = ${f"z[{n + 1}] + " if n + 1 < capacity else ""}x * c[${2 * n + 2}] - y * c[${2 * n + 3}];
  % endfor
% elif fold == "sections":
  % for n in range(0, capacity, 2):
    if (${"true" if n < 6 else f"{k.size('states')} > {n}"}) {
        const ${vector} x = y;
        y = c[${3 * n}] * x + z[${n}];
        z[${n}] = c[${3 * n + 1}] * x - c[${3 * n + 4}] * y + z[${n + 1}];
        z[${n + 1}] = c[${3 * n + 2}] * x - c[${3 * n + 5}] * y;
    }
  % endfor
% else:
    y = z[0] = start + n == 0 ? z[0] : ${"y * c[1] + c[0] * z[0]" if fold == "causal" else "c[0] * (z[0] - y)"};
% endif
</%def>

## Each sample `n` of each of the group's chunks `slot`. A GPU's work-items take neighbours in memory.
<%def name="samples()">
% if k.group_size == 1:
    for (int n = 0; n < used; ++n) for (int slot = 0; slot < ${k.lanes}; ++slot) {
% else:
    <% slots, by_line = k.schedule.sizes["slots"], f"{k.size('n2')} == 1" %>
    #pragma unroll 8
    for (uint turn = 0; turn < ${k.tile * slots // k.group_size}; ++turn) {
        const uint own = turn * ${k.group_size} + mine;
        const int slot = ${by_line} ? own / ${k.tile} : own % ${slots}, n = ${by_line} ? own % ${k.tile} : own / ${slots};
% endif
        const int at = bases[slot] + (start + min(n, used - 1)) * apart;
        ${caller.body()}
    }
</%def>

<%def name="run()">
    <%
        real, lanes, steps, slots = k.type("coefficients"), k.lanes, k.size("steps"), k.schedule.sizes["slots"]
        vector, capacities = k.type("coefficients", lanes), CAPACITIES[k.instruction.fold]
        most, pitch = capacities[-1], slots + (lanes == 1)
        read = (lambda row: f"vload{lanes}(0, {row})") if lanes > 1 else (lambda row: f"*({row})")
        write = (lambda x, row: f"vstore{lanes}({x}, 0, {row})") if lanes > 1 else (lambda x, row: f"*({row}) = {x}")
        count = {"direct": 2 * most + 2, "sections": 3 * most}.get(k.instruction.fold, 2)
        barrier = "barrier(CLK_LOCAL_MEM_FENCE);" * (k.group_size > 1)
        k.local("block", real, k.tile * pitch), k.local("latest", real, slots)
        for name in ("bases", "skipped", "stored"):
            k.local(name, "int", slots)
    %>
    ${real} c[${count}], state[${most}][${lanes}];
    ${vector} z[${most}];
    const int mine = get_local_id(0);
    int apart;
    #pragma unroll
    for (int n = 0; n < ${count}; ++n) c[n] = ${k.table("coefficients")}[n];
    for (int lane = 0; lane < ${lanes}; ++lane) {
        ${place("lane")}
        const int begin = clamp(first - ${k.size("warm_up")}, 0, ${k.size("n1")} - ${steps}), slot = mine + lane;
        if (slot < ${slots}) bases[slot] = origin + begin * stride, skipped[slot] = first - begin, stored[slot] = max(end - first, 0), latest[slot] = 0;
        apart = stride;
        #pragma unroll
        for (int n = 0; n < ${most}; ++n) state[n][lane] = begin == 0 && n < ${k.size("states")} ? ${k.table("initial")}[states + n * ${k.size("n2")}] : 0;
    }
    #pragma unroll
    for (int n = 0; n < ${most}; ++n) z[n] = ${read("state[n]")};
    ${barrier}
    for (int start = 0; start < ${steps}; start += ${k.tile}) {
        const int used = min(${steps} - start, ${k.tile});
        <%call expr="samples()">
            ${k.type("signal")} sample;
            ${routine.load("signal", "at", "sample")}
            block[n * ${pitch} + slot] = ${k.cast("sample", "signal", "coefficients")};
        </%call>
        ${barrier}
% for capacity in capacities:
        ${"" if loop.last else f"if ({k.size('states')} <= {capacity}) "}{
            #pragma unroll ${4 if lanes == 1 else 1}
            for (int n = 0; n < (mine < ${slots} ? used : 0); ++n) {
                ${vector} y = ${read(f"block + n * {pitch} + mine")};
                ${step(capacity)}
                ${write("y", f"block + n * {pitch} + mine")};
            }
        }${"" if loop.last else " else"}
% endfor
        ${barrier}
        <%call expr="samples()">
            const uint done = start + n - skipped[slot];
            if (done < (uint)stored[slot]) {
                const ${real} y = block[n * ${pitch} + slot];
                if (done + 1 == stored[slot]) latest[slot] = y;
                ${routine.store("at", recurrence="y") if "recurrence" in k.wanted else ""}
            }
        </%call>
    }
    ${barrier}
    #pragma unroll
    for (int n = 0; n < ${most}; ++n) ${write("z[n]", "state[n]")};
    for (int lane = 0; lane < ${lanes}; ++lane) {
        ${place("lane")}
        if (exists && !isfinite(latest[mine + lane])) atomic_min(${k.scratch(0, "int", "spoiled")} + line, part);
% if "state" in k.wanted:
        #pragma unroll
        for (int n = 0; n < ${most}; ++n) {
            if (end == ${k.size("n1")} && n < ${k.size("states")}) ${k.out("state")}[states + n * ${k.size("n2")}] = state[n][lane];
        }
% endif
    }
</%def>

<%def name="spoil()">
    for (int lane = 0; lane < ${k.lanes}; ++lane) {
        ${place("lane")}
        if (part <= ${k.scratch(0, "int", "spoiled")}[line]) continue;
% if "recurrence" in k.wanted:
        for (int n = first; n < end; ++n) {
            const int at = origin + n * stride;
            const ${k.type("coefficients")} y = NAN;
            ${routine.store("at", recurrence="y")}
        }
% endif
% if "state" in k.wanted:
        for (int n = 0; end == ${k.size("n1")} && n < ${k.size("states")}; ++n) ${k.out("state")}[states + n * ${k.size("n2")}] = NAN;
% endif
    }
</%def>
