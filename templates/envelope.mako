## The lowest parabola's vertex never moves back as the point moves on. So each phase searches only
## between the answers that the one before found on either side, outwards from its own point.
<%!
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks
    from pyfuse_cl.fusion.fusers.tabled import STRIDES
%>
<%namespace name="routine" file="routine.mako"/>

<%def name="consider(vertex, better)">
    {
        const ${k.type("heights")} apart = (${vertex} - point) * spacing, square = apart * apart;
        if ((${vertex}) < low || (${vertex}) > high || square > best) {
            ++ended;
        } else {
            const ${k.type("heights")} height = line[(${vertex}) * ${k.size("n2")}] + square;
            if (height ${better} best) best = height, found = ${vertex};
        }
    }
</%def>

<%def name="search()">
    <% real, length, inner, stride = k.type("heights"), k.size("n1"), k.size("n2"), STRIDES[k.phase] %>
    const int count = (${length} + ${stride - 1}) / ${stride};
    const ${real} spacing = ${k.table("spacing")}[0];
    <%call expr="routine.shared(k.size('n0') + ' * count * ' + inner)">
        const int across = (uint)at % ${inner}, outer = (uint)at / ${inner} / count;
        const int point = (uint)at / ${inner} % count * ${stride};
        __global const ${real} *line = ${k.table("heights")} + outer * ${length} * ${inner} + across;
        int low = 0, high = ${length} - 1;
  % if k.phase:
        <% coarse = STRIDES[k.phase - 1] %>
        const int known = (${length} + ${coarse - 1}) / ${coarse}, before = point / ${coarse};
        __global const int *answers = ${k.scratch(k.phase - 1, "int", "coarse")} + (outer * known + before) * ${inner} + across;
        low = answers[0];
        if (before + 1 < known) high = max(answers[${inner}], low);
  % endif
        const int start = clamp(point, low, high);
        const ${real} first = (start - point) * spacing;
        ${real} best = line[start * ${inner}] + first * first;
        int found = start;
        for (int step = 1, ended = 0; ended < 2; ++step) {
            ended = 0;
            ${consider("start - step", "<=")}
            ${consider("start + step", "<")}
        }
  % if stride > 1:
        ${k.scratch(k.phase, "int", "fine")}[at] = found;
  % else:
        ${routine.store("at", envelope="found")}
  % endif
    </%call>
</%def>
