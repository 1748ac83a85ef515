# A Seurat object with the parts that scripts/loaders/fibroblasts.py reads.
write <- function(path) {
  cells <- c("a", "b", "c", "d")
  counts <- Matrix::Matrix(1:8, 2, dimnames = list(c("Pdgfra", "Cthrc1"), cells), sparse = TRUE)
  object <- SeuratObject::CreateSeuratObject(SeuratObject::CreateAssayObject(counts))
  object$sample <- c("d0_1", "d0_1", "d7_1", "d7_1")
  SeuratObject::Idents(object) <- c("Alveolar1", "Alveolar2", "Pericyte", "Fibrotic")
  points <- matrix(as.double(1:8), 4, dimnames = list(cells, c("UMAP_1", "UMAP_2")))
  object[["umap"]] <- SeuratObject::CreateDimReducObject(points, key = "UMAP_", assay = "RNA")
  saveRDS(object, path)
}
