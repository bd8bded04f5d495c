<?xml version="1.0" encoding="UTF-8"?>
<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/">
<soap:Body>
<p:GetProductsResponse xmlns:p="urn:example:products">
<Products>
  <Product>
    <MaterialNumber>000000000000100009</MaterialNumber><Description>Rotor shaft</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>heavy</GrossWeight><Price>129.00</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100010</MaterialNumber><Description>Filter cartridge, 5 µm</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>0.260</GrossWeight><Price>14.60</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100011</MaterialNumber><Description>Pipe clamp &amp; liner</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>0.090</GrossWeight><Price>1.95</Price>
    <ValidTo>20291231</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100012</MaterialNumber><Description>Bearing 6204</Description>
    <UnitOfMeasure/><GrossWeight>0.106</GrossWeight><Price>5.40</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100013</MaterialNumber><Description>Compression spring</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>0.012</GrossWeight><Price>0.65</Price>
    <ValidTo>00000000</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100014</MaterialNumber><Description>Spray nozzle, flat</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>0.030</GrossWeight><Price>9.10</Price>
    <ValidTo>20290230</ValidTo><Hazardous></Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100015</MaterialNumber><Description>Degreaser</Description>
    <UnitOfMeasure>L</UnitOfMeasure><GrossWeight>0.790</GrossWeight><Price>8.75</Price>
    <ValidTo>00000000</ValidTo><Hazardous>X</Hazardous>
  </Product>
  <Product>
    <MaterialNumber>000000000000100016</MaterialNumber><Description>Piston ring, Ø80</Description>
    <UnitOfMeasure>ST</UnitOfMeasure><GrossWeight>0.025</GrossWeight><Price>12.30</Price>
    <ValidTo>20291231</ValidTo><Hazardous></Hazardous>
  </Product>
</Products>
<TotalCount>16</TotalCount>
</p:GetProductsResponse>
</soap:Body>
</soap:Envelope>
