# Finds the nearest rows by MiniLM embeddings, which are computed in this process. It needs no key,
# and downloads 90 MB.
_target_: fairicl.retrieval.text.MiniLMRetriever
name: minilm
id: Xenova/all-MiniLM-L6-v2 # or a folder with tokenizer.json and onnx/model.onnx
revision: 751bff37182d3f1213fa05d7196b954e230abad9
window: 512
batch_size: 256
