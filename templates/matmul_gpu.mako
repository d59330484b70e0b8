## A work-group for each tile of the product, and a patch of it in each work-item's registers.
## While one slab of the factors is multiplied out of local memory, the next is being fetched.
<%! from pyfuse_cl.codegen.matmul import MatmulHooks as Hooks %>
<%namespace name="tiles" file="tiles.mako"/>
<%
    s = k.schedule
    index, depth, patch = k.index, s.depth, s.left.patch
    high, side = s.left.tile // patch, s.right.tile // patch  # in work-items
    # Four spare elements a line keep a transposing copy off one bank.
    pitch = {"left": s.left.tile + 4, "right": s.right.tile + 4}
    sides = [("left", s.left, "first_row"), ("right", s.right, "first_column")]
    # A compiler puts loads of single elements off until they are needed, unless a barrier follows.
    pins_loads = 1 in (s.left.width, s.right.width)
%>
<%def name="gather()">${tiles.gather()}</%def>
<%def name="pieces(factor)">
    <% count = factor.tile * k.schedule.depth // factor.width %>
    <% across = (k.schedule.depth if factor.deep else factor.tile) // factor.width %>
    #pragma unroll
    for (int piece = 0; piece < ${-(-count // k.group_size)}; ++piece) {
        const int number = local_id + piece * ${k.group_size};
        const int fast = number % ${across} * ${factor.width}, slow = number / ${across};
        const int place = ${"slow" if factor.deep else "fast"}, level = ${"fast" if factor.deep else "slow"};
        ${f"if (number < {count}) " if count % k.group_size else ""}{
            ${caller.body()}
        }
    }
</%def>
## Places past the edge repeat the last one, and are never stored. Terms past the end are zero.
<%def name="fetch(name, factor, origin, slab, index)">
    <%call expr="pieces(factor)">
        const ${index} at = min(${origin} + place, ${k.extent(factor)} - ${1 if factor.deep else factor.width});
        const ${index} term = ${slab} + level;
        ${name}_next[piece] = 0;
        if (term < ${k.end_term}) {
            ${tiles.load(factor, f"{name}_next[piece]", "at", "term", factor.width, factor.deep)}
        }
    </%call>
</%def>
<%def name="stash(name, factor, buffer, pitch)">
    <%call expr="pieces(factor)">
        __local ${k.type()} *spot = (__local ${k.type()} *)${name} + (${buffer} * ${k.schedule.depth} + level) * ${pitch} + place;
    % if factor.deep and factor.width > 1:
      % for lane in range(factor.width):
        spot[${lane * pitch}] = ${name}_next[piece].s${lane};
      % endfor
    % else:
        *(__local ${k.type(factor.width)} *)spot = ${name}_next[piece];
    % endif
    </%call>
</%def>
const int local_id = get_local_id(0);
% if side > 8 and high % 4 == 0:
## Thirty-two neighbours cover 4 by 8 patches, and so read few distinct words of each slab.
const int across = local_id % 8 + local_id / 32 % ${side // 8} * 8;
const int down = local_id / 8 % 4 + local_id / ${4 * side} * 4;
% else:
const int across = local_id % ${side}, down = local_id / ${side};
% endif
${tiles.origin()}
% for name, factor, origin in sides:
__local ${k.type(4)} *${name} = ${k.local(name, 2 * depth * pitch[name] // 4)};
${k.type(factor.width)} ${name}_next[${-(-factor.tile * depth // factor.width // s.group_size)}];
${fetch(name, factor, origin, k.first_term, index)}
${stash(name, factor, "0", pitch[name])}
% endfor
${k.type()} sums[${patch * patch}] = {0};
% if s.blocked:
${k.type()} totals[${patch * patch}] = {0}, lost[${patch * patch}] = {0};
% endif
% if not pins_loads:
barrier(CLK_LOCAL_MEM_FENCE);
% endif

int buffer = 0;
for (${index} slab = ${k.first_term}; slab < ${k.end_term}; slab += ${depth}) {
% for name, factor, origin in sides:
    ${fetch(name, factor, origin, f"slab + {depth}", index)}
% endfor
% if pins_loads:
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
    #pragma unroll
    for (int level = 0; level < ${depth}; ++level) {
        ${k.type()} a[${patch}], b[${patch}];
        const int line = buffer * ${depth} + level;
% for quad in range(patch // 4):
        const ${k.type(4)} a${quad}_4 = left[line * ${pitch["left"] // 4} + down + ${quad * high}];
        const ${k.type(4)} b${quad}_4 = right[line * ${pitch["right"] // 4} + across + ${quad * side}];
  % for lane in range(4):
        a[${4 * quad + lane}] = a${quad}_4.s${lane}, b[${4 * quad + lane}] = b${quad}_4.s${lane};
  % endfor
% endfor
        #pragma unroll
        for (int cell = 0; cell < ${patch * patch}; ++cell) {
            sums[cell] = ${k.multiply_add(f"a[cell / {patch}]", f"b[cell % {patch}]", "sums[cell]")};
        }
    }
    buffer ^= 1;
% for name, factor, origin in sides:
    ${stash(name, factor, "buffer", pitch[name])}
% endfor
% if not pins_loads:
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
% if s.blocked:
    if ((slab + ${depth}) % 256 == 0 || slab + ${depth} >= ${k.end_term}) {
        #pragma unroll
        for (int cell = 0; cell < ${patch * patch}; ++cell) {
            const ${k.type()} term = sums[cell] - lost[cell], sum = totals[cell] + term;
            lost[cell] = isfinite(sum) ? (sum - totals[cell]) - term : 0;
            totals[cell] = sum;
            sums[cell] = 0;
        }
    }
% endif
}

<% results = "totals" if s.blocked else "sums" %>
#pragma unroll
for (int quad = 0; quad < ${patch * patch // 4}; ++quad) {
    const int line = quad / ${patch // 4};
    const ${index} row = first_row + (down + line / 4 * ${high}) * 4 + line % 4;
    const ${index} column = first_column + (across + quad % ${patch // 4} * ${side}) * 4;
    const ${k.type(4)} four = (${k.type(4)})(${", ".join(f"{results}[4 * quad + {lane}]" for lane in range(4))});
    if (row < ${k.rows} && column < ${k.columns}) {
% if s.right.variable.extent % 4 == 0:
        ${k.store("four", "row", "column", 4)}
% else:
        #pragma unroll 1
        for (int lane = 0; lane < 4 && column + lane < ${k.columns}; ++lane) {
            const ${k.type()} one = lane == 0 ? four.s0 : lane == 1 ? four.s1 : lane == 2 ? four.s2 : four.s3;
            ${k.store("one", "row", "column + lane", 1)}
        }
% endif
    }
}
