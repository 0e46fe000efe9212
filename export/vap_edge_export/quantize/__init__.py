"""Lower precision, by replacing linear layers. Norms, softmax, attention and state stay in fp32."""
