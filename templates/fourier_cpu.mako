## A work-item for a chunk of the lines, which it transforms a vector at a time: a line to a lane.
## Lines that lie along memory are transposed in registers on their way in and out.
<%! from pyfuse_cl.codegen.fourier import FourierHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<%
    s, index, real, vector, width = k.schedule, k.index, k.real, k.vector, k.width
    given, inner, count, apart = map(k.size, ("given", "inner", "count", "apart"))
%>
## Transposes each of the squares in `block`.
<%def name="transpose()">
    for (int part = 0; part < 2; ++part) {
        const ${k.vector} ${", ".join(f"row0_{n} = block[part][{n}]" for n in range(k.width))};
% for level in range(k.width.bit_length() - 1):
  % for n in range(k.width):
        <% first, half = 2 * n % k.width, "odd" if 2 * n >= k.width else "even" %>
        const ${k.vector} row${level + 1}_${n} = (${k.vector})(row${level}_${first}.${half}, row${level}_${first + 1}.${half});
  % endfor
% endfor
% for n in range(k.width):
        block[part][${n}] = row${k.width.bit_length() - 1}_${n};
% endfor
    }
</%def>
<%def name="position(line, at, length, inner)">((${line}) / ${inner} * ${length} + ${at}) * ${inner} + (${line}) % ${inner}</%def>
${routine.chunk(length="lines")}
${vector} cells[${2 * k.length}], block[2][${width}];
${real} *lanes = (${real} *)cells;
% if len(k.stages) > 1:
${real} turns[${2 * k.length}];
for (int at = 0; at < ${k.length}; ++at) {
    ${routine.load("cosines", "at", "turns[2 * at]")}
    ${routine.load("sines", "at", "turns[2 * at + 1]")}
}
% endif

for (${index} line = first; line < end; line += ${width}) {
    const int live = min((${index})${width}, end - line);
    int at = 0;
% if s.load_lanes > 1 and s.loads_across:
    if (line % ${inner} + ${width} <= ${inner}) {
        const ${index} source = ${position("line", 0, given, inner)};
        for (; at < ${given}; ++at) ${k.loads(f"source + at * {inner}", "cells[2 * at]", "cells[2 * at + 1]", width)}
    }
% elif s.load_lanes > 1:
    for (; at + ${width} <= ${given}; at += ${width}) {
        for (int lane = 0; lane < ${width}; ++lane) {
            ${k.loads(f"(line + min(lane, live - 1)) * {given} + at", "block[0][lane]", "block[1][lane]", width)}
        }
        ${transpose()}
        for (int n = 0; n < ${width}; ++n) cells[2 * (at + n)] = block[0][n], cells[2 * (at + n) + 1] = block[1][n];
    }
% endif
    for (int rest = 2 * at; rest < ${2 * k.length}; ++rest) cells[rest] = 0;
    for (int lane = 0; lane < live && at < ${given}; ++lane) {
        const ${index} source = ${position("line + lane", 0, given, inner)};
        for (int rest = at; rest < ${given}; ++rest) {
            ${k.loads(f"source + rest * {inner}", f"lanes[rest * {2 * width} + lane]", f"lanes[rest * {2 * width} + {width} + lane]")}
        }
    }
% if k.is_hermitian:
    cells[1] = ${f"cells[{k.length + 1}] = " * (1 - k.length % 2)}0;
    for (int low = 1; 2 * low < ${k.length}; ++low) {
        cells[2 * (${k.length} - low)] = cells[2 * low];
        cells[2 * (${k.length} - low) + 1] = -cells[2 * low + 1];
    }
% endif

% for stage in k.stages:
    for (int base = 0; base < ${k.length}; base += ${stage.stride * stage.radix}) {
        for (int turn = 0; turn < ${stage.stride}; ++turn) {
            ${vector} *own = cells + 2 * (base + turn);
  % for t in range(stage.radix):
            const ${vector} re${t} = own[${2 * t * stage.stride}], im${t} = own[${2 * t * stage.stride + 1}];
    % if t and stage.stride > 1:
            const ${vector} cos${t} = turns[${2 * t * stage.stride} + 2 * turn], sin${t} = turns[${2 * t * stage.stride + 1} + 2 * turn];
    % endif
  % endfor
            <% statements, found = k.butterfly(stage) %>
            ${statements}
  % for t, point in enumerate(found):
            own[${2 * t * stage.stride}] = ${point.real}, own[${2 * t * stage.stride + 1}] = ${point.imag};
  % endfor
        }
    }
% endfor

    at = 0;
% if s.store_lanes > 1 and s.stores_across:
    if (line % ${apart} + ${width} <= ${apart}) {
        const ${index} result = ${position("line", 0, count, apart)};
        for (; at < ${count}; ++at) {
            const ${vector} *own = cells + 2 * (${k.place_of("at", k.stages)});
            ${k.stores(f"result + at * {apart}", "own[0]", "own[1]", width)}
        }
    }
% elif s.store_lanes > 1:
    for (; at + ${width} <= ${count}; at += ${width}) {
        for (int n = 0; n < ${width}; ++n) {
            const ${vector} *own = cells + 2 * (${k.place_of("at + n", k.stages)});
            block[0][n] = own[0], block[1][n] = own[1];
        }
        ${transpose()}
        for (int lane = 0; lane < live; ++lane) {
            ${k.stores(f"(line + lane) * {count} + at", "block[0][lane]", "block[1][lane]", width)}
        }
    }
% endif
    for (int lane = 0; lane < live && at < ${count}; ++lane) {
        const ${index} result = ${position("line + lane", 0, count, apart)};
        for (int rest = at; rest < ${count}; ++rest) {
            const ${real} *own = lanes + ${2 * width} * (${k.place_of("rest", k.stages)}) + lane;
            ${k.stores(f"result + rest * {apart}", "own[0]", f"own[{width}]")}
        }
    }
}
