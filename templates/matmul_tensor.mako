## float16 products on NVIDIA's tensor cores, summed in float32. matmul_gpu.mako is its portable twin.
## Eight warps, two by four, each take 64 by 32 of a 128 by 128 tile. A slab keeps the orientation
## that it has in memory, and `ldmatrix` transposes it where need be.
<%! from pyfuse_cl.codegen.matmul import MatmulHooks as Hooks %>
<%namespace name="tiles" file="tiles.mako"/>
<%
    s = k.schedule
    index, depth, tile = k.index, s.depth, s.left.tile
    sides = [("left", s.left, "first_row"), ("right", s.right, "first_column")]
    # In vectors of eight halves. The spare one spreads the eight lines of a fragment over all banks.
    pitch = {name: (depth if factor.deep else tile) // 8 + 1 for name, factor, _ in sides}
    slab = {name: (tile if factor.deep else depth) * pitch[name] for name, factor, _ in sides}
    pieces = tile * depth // 8 // s.group_size
%>
<%def name="fetch(name, factor, origin, start, index, pieces, across)">
    #pragma unroll
    for (int piece = 0; piece < ${pieces}; ++piece) {
        const int number = local_id + piece * ${k.group_size};
        const int fast = number % ${across} * 8, slow = number / ${across};
        const ${index} at = min(${origin} + ${"slow" if factor.deep else "fast"}, ${k.extent(factor)} - ${1 if factor.deep else 8});
        const ${index} term = ${start} + ${"fast" if factor.deep else "slow"};
        ${name}_next[piece] = 0;
        if (term < ${k.terms}) {
            ## The factor is a cast of a plain array, so these are the bits of eight of its elements.
            <% point, load = k.factor_point(factor, "at", "term", 1, False), factor.value.arguments[0] %>
            ${point.opening}
            ${point.compute(load.children)}
            <% statements, address = point.position(load.index, 1, load.source) %>
            ${statements}
            ${name}_next[piece] = *(__global const uint4 *)(${k.frame.array(load.source)} + (${address}));
        }
    }
</%def>
<%def name="stash(name, start, pieces, across)">
    #pragma unroll
    for (int piece = 0; piece < ${pieces}; ++piece) {
        const int number = local_id + piece * ${k.group_size};
        ${name}[${start} + number / ${across} * ${across + 1} + number % ${across}] = ${name}_next[piece];
    }
</%def>
## Sixteen places by sixteen terms, as four registers.
<%def name="fragment(name, factor, into, place, slab, pitch)">
% if factor.deep:
    <% spot = f"({place} + lane % 16) * {pitch} + level / 8 + lane / 16" %>
% else:
    <% spot = f"(level + lane / 16 * 8 + lane % 8) * {pitch} + ({place}) / 8 + lane / 8 % 2" %>
% endif
    __asm__ __volatile__("ldmatrix.sync.aligned.m8n8.x4${"" if factor.deep else ".trans"}.shared.b16 {%0, %1, %2, %3}, [%4];"
        : ${", ".join(f'"=r"({into}[{n}])' for n in range(4))}
        : "r"((uint)(size_t)(${name} + buffer * ${slab} + ${spot})) : "memory");
</%def>
const int local_id = get_local_id(0), lane = local_id % 32;
const int down = local_id / 128 * 64, across = local_id / 32 % 4 * 32;
${tiles.origin()}
% for name, factor, origin in sides:
__local uint4 *${name} = ${k.local_words(name, 2 * slab[name])};
uint4 ${name}_next[${pieces}];
${fetch(name, factor, origin, "0", index, pieces, pitch[name] - 1)}
${stash(name, "0", pieces, pitch[name] - 1)}
% endfor
float sums[64] = {0};
barrier(CLK_LOCAL_MEM_FENCE);

int buffer = 0;
for (${index} slab = 0; slab < ${k.terms}; slab += ${depth}) {
% for name, factor, origin in sides:
    ${fetch(name, factor, origin, f"slab + {depth}", index, pieces, pitch[name] - 1)}
% endfor
    #pragma unroll
    for (int level = 0; level < ${depth}; level += 16) {
        uint a[4], b[2][4];
% for pair in range(2):
        ${fragment("right", s.right, f"b[{pair}]", f"across + {16 * pair}", slab["right"], pitch["right"])}
% endfor
% for line in range(4):
        ${fragment("left", s.left, "a", f"down + {16 * line}", slab["left"], pitch["left"])}
  % for part in range(4):
        __asm__("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : ${", ".join(f'"+f"(sums[{16 * line + 4 * part + n}])' for n in range(4))}
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[${part // 2}][${part % 2}]), "r"(b[${part // 2}][${part % 2 + 2}]));
  % endfor
% endfor
    }
    buffer ^= 1;
% for name, factor, origin in sides:
    ${stash(name, f"buffer * {slab[name]}", pieces, pitch[name] - 1)}
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
}

#pragma unroll
for (int pair = 0; pair < 32; ++pair) {
    const ${index} row = first_row + down + pair / 8 * 16 + pair % 2 * 8 + lane / 4;
    const ${index} column = first_column + across + pair / 2 % 4 * 8 + lane % 4 * 2;
    const float2 two = (float2)(sums[2 * pair], sums[2 * pair + 1]);
    if (row < ${k.rows} && column < ${k.columns}) {
        ${k.store("two", "row", "column", 2)}
    }
}
