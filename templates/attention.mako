## What the running softmax of both kinds of device shares.
<%def name="origin()">
    const ${k.index} tiles = (${k.rows} + ${k.schedule.rows - 1}) / ${k.schedule.rows};
    const ${k.index} first_row = group % tiles * ${k.schedule.rows}, matrix = group / tiles;
    ${k.scope.opening}
</%def>

## Declares the `shift` of the new weights, and the `scale` of the sums so far. While every score is
## minus infinity, the weights are zero.
<%def name="rise(greatest, risen)">
    const ${k.vector} shift = ${risen} == ${k.lowest} ? (${k.vector})(0) : ${risen};
    const ${k.vector} fall = ${greatest} - shift, scale = ${k.call("exp", "fall")};
    ${greatest} = ${risen};
</%def>

## A row with no finite score is NaN, as it is when the softmax is written out.
<%def name="finish(row, column, product, greatest, total)">
    const ${k.real} row_greatest = ${greatest};
    const ${k.real} row_total = row_greatest == -INFINITY ? ${k.nan} : ${total};
    const ${k.real} row_product = row_greatest == -INFINITY ? ${k.nan} : ${product};
    ${k.store(row, column, "row_product", "row_greatest", "row_total")}
</%def>
