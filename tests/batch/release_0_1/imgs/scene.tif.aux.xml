<PAMDataset>
  <PAMRasterBand band="1">
    <Description>red</Description>
  </PAMRasterBand>
</PAMDataset>
