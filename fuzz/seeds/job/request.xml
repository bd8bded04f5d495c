<Get><Page>{{page}}</Page><Size>{{page_size}}</Size></Get>
