## Bodies of casts from floats to integers. C leaves a value that does not fit undefined, and
## these give it the result of x86. `f` is a `FunctionBody`.

<%def name="to_signed()">
<% limit = 2.0 ** (8 * f.result.itemsize - 1) %>
return ${f.convert(f"fabs(a) < {f.constant(limit)} ? a : {f.constant(-limit)}", f.result)};
</%def>

<%def name="to_unsigned()">
<%
    signed = f"i{f.result.itemsize}"
    limit = f.constant(2.0 ** (8 * f.result.itemsize - 1))
%>
const ${T} high = a >= ${limit} ? ${limit} : ${f.constant(0)};
return ${f.view(f.cast("a - high", signed), f.result)} ^ ${f.view(f.cast("high", signed), f.result)};
</%def>
