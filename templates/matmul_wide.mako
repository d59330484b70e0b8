## Products on NVIDIA's float64 matrix units. While one slab is multiplied, the next is on its way.
<%! from pyfuse_cl.codegen.matrix_units import UnitHooks as Hooks %>
<%namespace name="slabs" file="slabs.mako"/>
<%namespace name="tiles" file="tiles.mako"/>
<%def name="gather()">${tiles.gather()}</%def>
<% s, depth = k.schedule, k.unit.depth %>
${slabs.begin()}
${slabs.fill()}
while (ahead < ${k.end_term}) {
    ${slabs.await_all_but(0)}
    ready = filled, filled ^= 1, ahead += ${depth};
    ${slabs.fill()}
% for level in range(0, depth, 8):
    {
        double a[${4 * k.lines}], b[${2 * k.line_parts}];
  % for n in range(2 * k.line_parts):
        b[${n}] = *(${k.spot("right", s.right, ("across", n // 2 * 8, "lane / 4"), ("0", level + n % 2 * 4, "lane % 4"))});
  % endfor
  % for n in range(4 * k.lines):
        a[${n}] = *(${k.spot("left", s.left, ("down", n // 4 * 16 + n % 2 * 8, "lane / 4"), ("0", level + n // 2 % 2 * 4, "lane % 4"))});
  % endfor
  % for line in range(k.lines):
        ${k.multiply_line(line, "a", "b")}
  % endfor
    }
% endfor
    ${slabs.carry()}
}
${slabs.finish()}
