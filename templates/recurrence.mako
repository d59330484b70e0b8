## A work-item for each chunk of each line. On a CPU it takes several, in the lanes of a vector.
## All chunks make the same number of steps, so the last one ends with the line's final state.
<%!
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks

    BLOCK = 8  # samples that are loaded before the first of them is needed
    CAPACITIES = {"direct": (2, 4, 8, 16), "sections": (2, 4, 8), "causal": (1,), "anticausal": (1,)}
%>
<%namespace name="routine" file="routine.mako"/>

<%def name="item(lane)">
    const int item = (group * ${k.group_size} + (int)get_local_id(0)) * ${k.lanes} + ${lane};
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

<%def name="run()">
    <%
        real, lanes, steps = k.type("coefficients"), k.lanes, k.size("steps")
        vector, capacities = k.type("coefficients", lanes), CAPACITIES[k.instruction.fold]
        most, unroll = capacities[-1], "#pragma unroll" if lanes == 1 else ""
        read = (lambda row: f"vload{lanes}(0, {row})") if lanes > 1 else (lambda row: f"{row}[0]")
        write = (lambda x, row: f"vstore{lanes}({x}, 0, {row})") if lanes > 1 else (lambda x, row: f"{row}[0] = {x}")
        count = {"direct": 2 * most + 2, "sections": 3 * most}.get(k.instruction.fold, 2)
    %>
    ${real} c[${count}], state[${most}][${lanes}], block[${BLOCK}][${lanes}], latest[${lanes}];
    ${vector} z[${most}];
    int bases[${lanes}], skipped[${lanes}], stored[${lanes}], apart;
    #pragma unroll
    for (int n = 0; n < ${count}; ++n) c[n] = ${k.table("coefficients")}[n];
    for (int lane = 0; lane < ${lanes}; ++lane) {
        ${place("lane")}
        const int begin = clamp(first - ${k.size("warm_up")}, 0, ${k.size("n1")} - ${steps});
        bases[lane] = origin + begin * stride, skipped[lane] = first - begin, stored[lane] = max(end - first, 0);
        apart = stride, latest[lane] = 0;
        #pragma unroll
        for (int n = 0; n < ${most}; ++n) state[n][lane] = begin == 0 && n < ${k.size("states")} ? ${k.table("initial")}[states + n * ${k.size("n2")}] : 0;
    }
    #pragma unroll
    for (int n = 0; n < ${most}; ++n) z[n] = ${read("state[n]")};
    for (int start = 0; start < ${steps}; start += ${BLOCK}) {
        const int used = min(${steps} - start, ${BLOCK});
        for (int lane = 0; lane < ${lanes}; ++lane) {
            #pragma unroll
            for (int n = 0; n < ${BLOCK}; ++n) {
                ${k.type("signal")} sample;
                const int at = bases[lane] + (start + min(n, used - 1)) * apart;
                ${routine.load("signal", "at", "sample")}
                block[n][lane] = ${k.cast("sample", "signal", "coefficients")};
            }
        }
% for capacity in capacities:
        ${"" if loop.last else f"if ({k.size('states')} <= {capacity}) "}{
            ${unroll}
            for (int n = 0; n < ${BLOCK}; ++n) if (n < used) {
                ${vector} y = ${read("block[n]")};
                ${step(capacity)}
                ${write("y", "block[n]")};
            }
        }${"" if loop.last else " else"}
% endfor
        for (int lane = 0; lane < ${lanes}; ++lane) {
            #pragma unroll
            for (int n = 0; n < ${BLOCK}; ++n) if ((uint)(start + n - skipped[lane]) < (uint)stored[lane]) {
                const int at = bases[lane] + (start + n) * apart;
                const ${real} y = latest[lane] = block[n][lane];
                ${routine.store("at", recurrence="y") if "recurrence" in k.wanted else ""}
            }
        }
    }
    #pragma unroll
    for (int n = 0; n < ${most}; ++n) ${write("z[n]", "state[n]")};
    for (int lane = 0; lane < ${lanes}; ++lane) {
        ${place("lane")}
        if (!isfinite(latest[lane])) atomic_min(${k.scratch(0, "int", "spoiled")} + line, part);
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
