## float16 products on NVIDIA's matrix units, summed in float32. Slabs are copied several ahead, and
## each step's fragments are read during the step before.
<%! from pyfuse_cl.codegen.matrix_units import UnitHooks as Hooks %>
<%namespace name="slabs" file="slabs.mako"/>
<%namespace name="tiles" file="tiles.mako"/>
<%def name="gather()">${tiles.gather()}</%def>
<% depth, stages = k.unit.depth, k.unit.stages %>
## Sixteen terms, as four registers for each sixteen places, in the order that a product takes them.
<%def name="fragments(level)">
% for name, factor, start, count in [("right", k.schedule.right, "across", k.line_parts // 2), ("left", k.schedule.left, "down", k.lines)]:
  % for n in range(count):
    <%
        eighths = ("lane / 8 % 2 * 8", "lane / 16 * 8")[:: 1 if name == "left" else -1]
        place = (start, 16 * n, eighths[0] + " + lane % 8" * factor.deep)
        term = ("0", level, eighths[1] + " + lane % 8" * (not factor.deep))
    %>
    __asm__ __volatile__("ldmatrix.sync.aligned.m8n8.x4${"" if factor.deep else ".trans"}.shared.b16 {%0, %1, %2, %3}, [%4];"
        : ${", ".join(f'"=r"({name}_held[{level // 16 % 2}][{4 * n + word}])' for word in range(4))}
        : "r"((uint)(size_t)(${k.spot(name, factor, place, term)})) : "memory");
  % endfor
% endfor
</%def>
${slabs.begin()}
#pragma unroll 1
for (; filled < ${stages}; ++filled, ahead += ${depth}) {
    ${slabs.fill()}
}
${slabs.await_all_but(stages - 1)}
uint left_held[2][${4 * k.lines}], right_held[2][${2 * k.line_parts}];
${fragments(0)}
for (; ahead < ${k.end_term} + ${stages * depth}; ahead += ${depth}) {
% for level in range(0, depth, 16):
  % if loop.last:
    ## This slab's last fragments are in registers, so its place is free.
    ${slabs.await_all_but(stages - 2)}
    filled = ready, ready = ready == ${stages - 1} ? 0 : ready + 1;
  % endif
    ${fragments((level + 16) % depth)}
  % for line in range(k.lines):
    ${k.multiply_line(line, f"left_held[{level // 16 % 2}]", f"right_held[{level // 16 % 2}]")}
    % if level + 16 == depth:
    ${slabs.fill(line, k.lines)}
    % endif
  % endfor
% endfor
    ${slabs.carry()}
}
${slabs.finish()}
