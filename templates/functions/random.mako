## Bodies of random generators. `f` is a `FunctionBody`.

## Philox 2x32 with ten rounds, of the counter `a` under the low half of `b` as the key. The first
## word of each is the low one.
<%def name="philox()">
<% word, high_half = f.type("u4"), f.constant(32) %>\
${word} low = ${f.convert("a", "u4")}, high = ${f.convert(f"a >> {high_half}", "u4")};
${word} key = ${f.convert("b", "u4")};
#pragma unroll
for (int turn = 0; turn < 10; ++turn) {
    const ${T} product = ${f.convert("low")} * ${f.constant(0xD256D193)};
    low = ${f.convert(f"product >> {high_half}", "u4")} ^ key ^ high;
    high = ${f.convert("product", "u4")};
    key += ${f.constant(0x9E3779B9, "u4")};
}
return ${f.convert("high")} << ${high_half} | ${f.convert("low")};
</%def>
