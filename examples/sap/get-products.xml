<p:GetProducts xmlns:p="urn:example:products">
  <PageNumber>{{page}}</PageNumber>
  <PageSize>{{page_size}}</PageSize>
</p:GetProducts>
