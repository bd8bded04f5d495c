<?xml version="1.0" encoding="UTF-8"?>
<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/">
<soap:Body>
<p:GetProductsResponse xmlns:p="urn:example:products">
<Products>
  <Product>
    <MaterialNumber>000000000000100001</MaterialNumber><Description>Ball valve, brass, DN25</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>0.820</GrossWeight><Price>18.40</Price>
    <ValidTo>20291231</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100002</MaterialNumber><Description>Gasket set, nitrile</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>0.045</GrossWeight><Price>2.15</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100003</MaterialNumber><Description>Hydraulic hose, 12 mm</Description>
    <UnitOfMeasure>M</UnitOfMeasure><GrossWeight>0.310</GrossWeight><Price>6.90</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100004</MaterialNumber><Description>Cutting oil</Description>
    <UnitOfMeasure>L</UnitOfMeasure><GrossWeight>0.920</GrossWeight><Price>11.25</Price>
    <ValidTo>00000000</ValidTo><Hazardous>X</Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100005</MaterialNumber><Description>Flange, stainless, DN50</Description>
    <GrossWeight>2.400</GrossWeight><Price>31.00</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100006</MaterialNumber><Description>Hex nut M8, zinc coated</Description>
    <UnitOfMeasure>BOX</UnitOfMeasure><GrossWeight>0.500</GrossWeight><Price>4.80</Price>
    <ValidTo>20291231</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100007</MaterialNumber><Description>Pressure sensor, 0-10 bar</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>0.130</GrossWeight><Price>84.00</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100008</MaterialNumber><Description>Welding wire, 0.8 mm</Description>
    <UnitOfMeasure>KG</UnitOfMeasure><GrossWeight>1.000</GrossWeight><Price>7.35</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
</Products>
<TotalCount>16</TotalCount>
</p:GetProductsResponse>
</soap:Body>
</soap:Envelope>
