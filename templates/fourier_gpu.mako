## A work-group for a few lines. The first stage loads its points and the last stores its results,
## so that only those between pass through local memory.
<%! from pyfuse_cl.codegen.fourier import FourierHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<% s, index, real = k.schedule, k.index, k.real %>
<%def name="cell(place)">cells[own * ${k.pitch} + (${place}) + ((${place}) >> 4) + ((${place}) >> 8)]</%def>
## Declares the position of a line's first point, in an array with `length` of them `inner` apart.
<%def name="start(name, length, inner, across)">
% if across:
    const ${k.index} ${name}_step = ${inner}, ${name}_outer = (u${k.index})line / ${inner};
    const ${k.index} ${name} = ${name}_outer * ${length} * ${inner} + (line - ${name}_outer * ${inner});
% else:
    const ${k.index} ${name}_step = 1, ${name} = line * ${length};
% endif
</%def>
% if len(k.stages) > 1:
<% k.local("cells", f"{real}2", k.tile * k.pitch) %>
% endif
% for stage in k.stages:
<%
    each, is_first, is_last = k.length // stage.radix, loop.first, loop.last
    across = s.loads_across if is_first else is_last and s.stores_across
%>
for (uint work = get_local_id(0); work < ${k.tile * each}; work += ${k.group_size}) {
    const int own = work ${f"% {k.tile}" if across else f"/ {each}"}, number = work ${f"/ {k.tile}" if across else f"% {each}"};
    const ${index} line = min(group * ${k.tile} + own, ${k.size("lines")} - 1);
  % if is_last:
    ## These butterflies are taken in the order of their frequencies.
    const int lowest = ${k.place_of("number", k.stages[:-1])};
  % else:
    const int turn = (uint)number % ${stage.stride}, lowest = (number - turn) * ${stage.radix} + turn;
  % endif
  % if is_first:
    ${start("source", k.size("given"), k.size("inner"), s.loads_across)}
  % endif
  % for t in range(stage.radix):
    <% place = f"lowest + {t * stage.stride}" %>
    % if not is_first:
    const ${real}2 point${t} = ${cell(place)};
    const ${real} re${t} = point${t}.x, im${t} = point${t}.y;
    % else:
    ${real} re${t} = 0, im${t} = 0;
    const int at${t} = ${f"min({place}, {k.length} - ({place}))" if k.is_hermitian else place};
    if (at${t} < ${k.size("given")}) ${k.loads(f"source + at{t} * source_step", f"re{t}", f"im{t}")}
      % if k.is_hermitian:
    im${t} = 2 * at${t} % ${k.length} == 0 ? 0 : at${t} == ${place} ? im${t} : -im${t};
      % endif
    % endif
    % if t and not is_last:
    ${real} cos${t}, sin${t};
    ${routine.load("cosines", f"{t * stage.stride} + turn", f"cos{t}")}
    ${routine.load("sines", f"{t * stage.stride} + turn", f"sin{t}")}
    % endif
  % endfor
    <% statements, found = k.butterfly(stage) %>
    ${statements}
  % if is_last:
    ${start("result", k.size("count"), k.size("apart"), s.stores_across)}
    const int wanted = group * ${k.tile} + own == line ? ${k.size("count")} : 0;
  % endif
  % for t, point in enumerate(found):
    % if is_last:
    if (number + ${t * each} < wanted) {
        ${k.stores(f"result + (number + {t * each}) * result_step", *point)}
    }
    % else:
    ${cell(f"lowest + {t * stage.stride}")} = (${real}2)(${point.real}, ${point.imag});
    % endif
  % endfor
}
  % if not is_last:
barrier(CLK_LOCAL_MEM_FENCE);
  % endif
% endfor
