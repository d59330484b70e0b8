## A work-item for each result, which one row of the taps makes from a stretch of the signal.
<%! from pyfuse_cl.codegen.routines import RoutineHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>

<%def name="finish()">
    <% real, width, length, inner = k.type("taps"), k.size("width"), k.size("length"), k.size("n2") %>
    <%call expr="routine.shared(k.size('points'))">
        ${routine.coordinates("at", 3)}
        const int turns = (uint)c1 / ${k.size("up")};
        const uint time = (uint)(c1 - turns * ${k.size("up")}) * ${k.size("down")};
        const int first = turns * ${k.size("down")} + time / ${k.size("up")} + 1 - ${width};
        __global const ${real} *taps = ${k.table("taps")} + time % ${k.size("up")} * ${width};
        __global const ${real} *line = ${k.table("signal")} + c0 * ${length} * ${inner} + c2;
        ${real} total = 0;
        if (first >= 0 && first + ${width} <= ${length}) {
            int tap = 0;
  % if k.frame.target.kind == "cpu":
            ${real}8 sums = 0;
            for (; ${inner} == 1 && tap + 8 <= ${width}; tap += 8) sums += vload8(0, line + first + tap) * vload8(0, taps + tap);
            const ${real}4 halves = sums.lo + sums.hi;
            total = (halves.x + halves.z) + (halves.y + halves.w);
  % else:
            #pragma unroll 8
  % endif
            for (; tap < ${width}; ++tap) total += line[(first + tap) * ${inner}] * taps[tap];
        } else {
            const ${real} beyond = ${k.table("taps")}[${k.size("up")} * ${width}];
            for (int tap = 0; tap < ${width}; ++tap) total += ((uint)(first + tap) < (uint)${length} ? line[(first + tap) * ${inner}] : beyond) * taps[tap];
        }
        ${routine.store("at", polyphase="total")}
    </%call>
</%def>
