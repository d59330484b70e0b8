## A work-item for each row, with its query and its results in registers. A work-group shares a
## block of keys and values in local memory, where all its work-items read the same words.
<%! from pyfuse_cl.codegen.attention import AttentionHooks as Hooks %>
<%namespace name="running" file="attention.mako"/>
<% s, index, real = k.schedule, k.index, k.real %>
## Fills a block, with zeros past its edges.
<%def name="share(name, room, extent, hook)">
    for (int cell = get_local_id(0); cell < ${k.schedule.block * room}; cell += ${k.group_size}) {
        const ${k.index} at = start + cell / ${room}, place = cell % ${room};
        ${k.real} element = 0;
        if (at < ${k.length} && place < ${extent}) ${hook("element", "at", "place")}
        ((__local ${k.real} *)${name})[cell] = element;
    }
</%def>
${running.origin()}
const ${index} row = min(first_row + (${index})get_local_id(0), ${k.rows} - 1);
__local ${real}4 *values = ${k.local("values", s.block * s.breadth)};
${real} products[${s.breadth}] = {0}, greatest = ${k.lowest}, total = 0;
% if s.inner:
__local ${real}4 *keys = ${k.local("keys", s.block * s.depth)};
${real} query[${s.depth}] = {0};
#pragma unroll
for (int term = 0; term < ${s.depth}; ++term) {
    if (term < ${k.terms}) ${k.query("query[term]", "row", "term")}
}
% endif

for (${index} start = 0; start < ${k.length}; start += ${s.block}) {
    barrier(CLK_LOCAL_MEM_FENCE);
% if s.inner:
    ${share("keys", s.depth, k.terms, k.key)}
% endif
    ${share("values", s.breadth, k.columns, k.value)}
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll 1
    for (int top = 0; top < ${s.block}; top += ${s.patch}) {
        ${real} scores[${s.patch}] = {0}, risen = greatest;
% if s.inner:
        #pragma unroll
        for (int quad = 0; quad < ${s.depth // 4}; ++quad) {
            #pragma unroll
            for (int n = 0; n < ${s.patch}; ++n) {
                const ${real}4 key = keys[(top + n) * ${s.depth // 4} + quad];
  % for lane in range(4):
                scores[n] = ${k.call("fma", f"query[4 * quad + {lane}]", f"key.s{lane}", "scores[n]")};
  % endfor
            }
        }
% endif
        #pragma unroll
        for (int n = 0; n < ${s.patch}; ++n) {
            ${real} score;
            ${k.score("score", "row", f"min(start + top + n, {k.length} - 1)", "scores[n]")}
            scores[n] = start + top + n < ${k.length} ? score : ${k.lowest};
            risen = ${k.call("maximum", "risen", "scores[n]")};
        }
        ${running.rise("greatest", "risen")}
        ${real} added = 0;
        #pragma unroll
        for (int n = 0; n < ${s.patch}; ++n) {
            const ${real} shifted = scores[n] - shift;
            added += scores[n] = ${k.call("exp", "shifted")};
        }
        total = total * scale + added;
        #pragma unroll
        for (int quad = 0; quad < ${s.breadth // 4}; ++quad) {
            ${real}4 sum = (${real}4)(${", ".join(f"products[4 * quad + {lane}]" for lane in range(4))}) * scale;
            #pragma unroll
            for (int n = 0; n < ${s.patch}; ++n) {
                const ${real}4 weight = (${real}4)(scores[n]), value = values[(top + n) * ${s.breadth // 4} + quad];
                sum = ${k.call("fma", "weight", "value", "sum", width=4)};
            }
% for lane in range(4):
            products[4 * quad + ${lane}] = sum.s${lane};
% endfor
        }
    }
}

#pragma unroll
for (int column = 0; column < ${s.breadth}; ++column) {
    if (first_row + (${index})get_local_id(0) < ${k.rows} && column < ${k.columns}) {
        ${running.finish("row", "column", "products[column]", "greatest", "total")}
    }
}
