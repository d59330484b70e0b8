## One work-item runs every step, a row of the innermost loop at a time.
<%namespace name="shared" file="interpreter.mako"/>
<%!
    NAMES = ("out", "a", "b", "c")
    AT = tuple(f"{name}_at + i * {name}_step" for name in NAMES)
%>
${shared.opening(kernel, helpers, words, buffers, group_size, "__attribute__((vec_type_hint(float8)))")}
{
    __global uchar *bases[${buffers}];
% for slot in range(buffers):
    bases[${slot}] = buffer${slot};
% endfor
    ## Every counter is back at zero when a step ends.
    int counters[${most_loops}] = {0};
    for (int next = constants.first; next < constants.end;) {
        __global const int *const w = (__global const int *)buffer0 + next;
        next += w[LENGTH];
        ${shared.pointers()}
        const int extent = w[LOOPS], rank = w[RANK];
% for n, name in enumerate(NAMES):
        const long ${name}_step = w[LOOPS + ${1 + n}];
        long ${name}_at = w[OFFSETS + ${n}];
% endfor
        for (int left = w[POINTS]; left > 0; left -= extent) {
            long i = 0;
            ${shared.dispatch(bodies)}
            for (int outer = 1; outer < rank; ++outer) {
                __global const int *const loop = w + LOOPS + 5 * outer;
                const int wraps = ++counters[outer] == loop[0], steps = wraps ? 1 - loop[0] : 1;
% for n, name in enumerate(NAMES):
                ${name}_at += steps * loop[${1 + n}];
% endfor
                if (!wraps) break;
                counters[outer] = 0;
            }
        }
    }
}

<%def name="singly(body)">
    #pragma clang loop vectorize(disable) unroll(disable)
    for (; i < extent; ++i) {
        ${body(k, AT)}
    }
</%def>

## An operand's vector, where its step along the row is 1 or 0.
<%def name="operand(number, address, width)">
    <% name = k.names[number] %>
    ${k.type(number, width)} ${name};
    if (${name}_step) ${name} = ${k.read(number, f"{address} + i", width)};
    else ${name} = (${k.type(number, width)})(${k.read(number, address)});
</%def>

<%def name="map()">
% if k.case.is_dear:
    ${dear_map(dear_lanes)}
% else:
    if (w[VECTORS]) {
        #pragma clang loop unroll(disable)
        for (; i + ${lanes} <= extent; i += ${lanes}) {
  % for number, name in enumerate(k.names):
            ${operand(number, f"{name}_at", lanes)}
  % endfor
            const ${k.type(None, lanes)} result = ${k.mapped(lanes)};
            ${k.write("out_at + i", "result", lanes)}
        }
    }
    ${singly(shared.map)}
% endif
</%def>

## Lanes past the end of the row repeat its last point, and are not stored.
<%def name="dear_map(width)">
    for (; i < extent; i += ${width}) {
% for number, name in enumerate(k.names):
        ${k.type(number)} ${name}_lanes[${width}];
        #pragma clang loop vectorize(disable) unroll(disable)
        for (int lane = 0; lane < ${width}; ++lane) {
            ${name}_lanes[lane] = ${k.read(number, f"{name}_at + min(i + lane, extent - 1L) * {name}_step")};
        }
        const ${k.type(number, width)} ${name} = vload${width}(0, ${name}_lanes);
% endfor
        ${k.type()} results[${width}];
        vstore${width}(${k.mapped(width)}, 0, results);
        #pragma clang loop vectorize(disable) unroll(disable)
        for (int lane = 0; lane < ${width} && i + lane < extent; ++lane) {
            ${k.write("out_at + (i + lane) * out_step", "results[lane]")}
        }
    }
</%def>

## Each total waits for its last term, so several vectors of them are worked on together.
<%def name="totals(count)">
    for (; i + ${count * lanes} <= extent; i += ${count * lanes}) {
% for part in range(count):
        ${k.type(0, lanes)} total${part} = ${k.identity(lanes)};
% endfor
        #pragma clang loop unroll(disable)
        for (long term = 0; term < terms; ++term) {
% for part in range(count):
            {
  % for number, name in enumerate(k.names):
                ${operand(number, f"{name}_at + term * {name}_term + {part * lanes} * {name}_step", lanes)}
  % endfor
                const ${k.type(0, lanes)} total = total${part};
                total${part} = ${k.folded(lanes)};
            }
% endfor
        }
% for part in range(count):
        ${k.write(f"out_at + i + {part * lanes}", f"total{part}", lanes)}
% endfor
    }
</%def>

<%def name="reduce()">
% if not k.case.fold.startswith("arg"):
    if (w[VECTORS]) {
        const long terms = w[EXTRAS], a_term = w[EXTRAS + 1], b_term = w[EXTRAS + 2];
        ${totals(4) if len(k.names) == 2 else ""}
        ${totals(1)}
    }
% endif
    ${singly(shared.reduce)}
</%def>

<%def name="iota()">${singly(shared.iota)}</%def>
<%def name="gather()">${singly(shared.gather)}</%def>
<%def name="scatter()">${singly(shared.scatter)}</%def>
