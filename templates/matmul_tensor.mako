## float16 products on NVIDIA's tensor cores, summed in float32. matmul_gpu.mako is its portable twin.
## A warp covers 8 by 4 patches. Slabs are copied straight into local memory, several ahead. Each
## keeps the orientation that it has in memory, and `ldmatrix` transposes it where need be.
<%! from pyfuse_cl.codegen.matmul import MatmulHooks as Hooks %>
<%namespace name="tiles" file="tiles.mako"/>
<%
    s = k.schedule
    index, depth, stages = k.index, s.depth, s.stages
    lines, parts = s.left.patch // 2, s.right.patch // 2  # of 16 rows and of 8 columns, in a warp
    warps_across = s.right.tile // (8 * parts)
    sides = [("left", s.left, "first_row"), ("right", s.right, "first_column")]
%>
## Slabs are in vectors of eight halves, permuted in each line so that eight lines cover all banks.
<%def name="spot(factor, line, vector)">\
<% across = (k.schedule.depth if factor.deep else factor.tile) // 8 %>\
(${line}) * ${across} + ((${vector}) ^ (${line}) / ${max(8 // across, 1)} % ${min(across, 8)})\
</%def>
<%def name="copy(sides, start, stage)">
% for name, factor, origin in sides:
    <% slab, across = factor.tile * k.schedule.depth // 8, (k.schedule.depth if factor.deep else factor.tile) // 8 %>
    #pragma unroll
    for (int piece = 0; piece < ${slab // k.group_size}; ++piece) {
        const uint fast = local_id % ${across}, slow = local_id / ${across} + piece * ${k.group_size // across};
        const ${k.index} at = min(${origin} + (int)${"slow" if factor.deep else "fast * 8"}, ${k.extent(factor)} - ${1 if factor.deep else 8});
        const ${k.index} term = ${start} + (int)${"fast * 8" if factor.deep else "slow"};
        ## The factor is a cast of a plain array. A term past the end is filled with zeros, unread.
        <% point, load = k.factor_point(factor, "at", "term", 1, False), factor.value.arguments[0] %>
        ${point.opening}
        ${point.compute(load.children)}
        <% statements, address = point.position(load.index, 1, load.source) %>
        ${statements}
        __asm__ __volatile__("cp.async.cg.shared.global [%0], [%1], 16, %2;"
            :: "r"(${name} + 16 * (${stage} * ${slab} + ${spot(factor, "slow", "fast")})),
            "l"(${k.frame.array(load.source)} + (${address})), "r"(term < ${k.terms} ? 16 : 0) : "memory");
    }
% endfor
    __asm__ __volatile__("cp.async.commit_group;" ::: "memory");
</%def>
<%def name="await_next(ahead)">
    __asm__ __volatile__("cp.async.wait_group ${ahead};" ::: "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
</%def>
## Sixteen terms of a warp's places, as four registers for each sixteen of those.
<%def name="fragments(sides, level)">
% for (name, factor, _), start, count in zip(sides, ("down", "across"), (2, 4)):
  % for n in range(factor.patch // count):
    <%
        place = f"{start} + {16 * n}"
        if factor.deep:
            line, vector = f"{place} + lane % 16", f"{level // 8} + lane / 16"
        else:
            line, vector = f"{level} + lane / 16 * 8 + lane % 8", f"({place}) / 8 + lane / 8 % 2"
    %>
    __asm__ __volatile__("ldmatrix.sync.aligned.m8n8.x4${"" if factor.deep else ".trans"}.shared.b16 {%0, %1, %2, %3}, [%4];"
        : ${", ".join(f'"=r"({name}_held[{level // 16 % 2}][{4 * n + word}])' for word in range(4))}
        : "r"(${name} + 16 * (stage * ${factor.tile * k.schedule.depth // 8} + ${spot(factor, line, vector)})) : "memory");
  % endfor
% endfor
</%def>
const uint local_id = get_local_id(0), lane = local_id % 32;
const uint down = local_id / ${32 * warps_across} * ${16 * lines}, across = local_id / 32 % ${warps_across} * ${8 * parts};
${tiles.origin()}
% for name, factor, origin in sides:
const uint ${name} = (uint)(size_t)${k.local_words(name, stages * factor.tile * depth // 8)};
% endfor
uint left_held[2][${4 * lines}], right_held[2][${2 * parts}];
float sums[${4 * lines * parts}] = {0};
#pragma unroll
for (int stage = 0; stage < ${stages}; ++stage) {
    ${copy(sides, f"stage * {depth}", "stage")}
}
${await_next(stages - 1)}
uint stage = 0;
${fragments(sides, 0)}

for (${index} slab = 0; slab < ${k.terms}; slab += ${depth}) {
% for level in range(0, depth, 16):
  % if level + 16 == depth:
    ## This slab's last fragments are in registers, so its place is free.
    ${await_next(stages - 2)}
    const uint spent = stage;
    stage = stage == ${stages - 1} ? 0 : stage + 1;
  % endif
    ${fragments(sides, (level + 16) % depth)}
  % for line in range(lines):
    % for part in range(parts) if line % 2 else reversed(range(parts)):
    __asm__ __volatile__("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : ${", ".join(f'"+f"(sums[{4 * (line * parts + part) + n}])' for n in range(4))}
        : ${", ".join(f'"r"(left_held[{level // 16 % 2}][{4 * line + n}])' for n in range(4))},
          ${", ".join(f'"r"(right_held[{level // 16 % 2}][{part // 2 * 4 + part % 2 + n}])' for n in (0, 2))});
    % endfor
    % if level + 16 == depth and not line:
    ${copy(sides, f"slab + {stages * depth}", "spent")}
    % endif
  % endfor
% endfor
}
__asm__ __volatile__("cp.async.wait_all;" ::: "memory");

#pragma unroll
for (int pair = 0; pair < ${2 * lines * parts}; ++pair) {
    const ${index} row = first_row + (int)(down + pair / ${2 * parts} * 16 + pair % 2 * 8 + lane / 4);
    const ${index} column = first_column + (int)(across + pair / 2 % ${parts} * 8 + lane % 4 * 2);
    const float2 two = (float2)(sums[2 * pair], sums[2 * pair + 1]);
    if (row < ${k.rows} && column < ${k.columns}) {
        ${k.store("two", "row", "column", 2)}
    }
}
