"""The annotations that MinGW-w64's Direct3D 11 and d3dcompiler headers lack.

Each is followed by the parameters that get it, as "Owner.Function.parameter" with wildcards. A pointer gets the first
that matches and names only what its function has. A long test compares the outcome with the Windows SDK's headers.
"""

_COUNTS = "NumBuffers", "NumViews", "NumSamplers"

D3D11 = {
    "_Outptr_result_maybenull_": """
        *Context.??GetShader.pp*Shader *Context.??Get*State.pp* *.IAGetInputLayout.pp* *.IAGetIndexBuffer.pIndexBuffer
        *.GetPredication.pp* *.OMGetRenderTargets*.ppDepthStencilView""",
    "_Inout_": """
        *.GetPrivateData.pDataSize *.Get*Name.pBufferLength *.CheckCounter.p*Length *InfoQueue.Get*.p*ByteLength
        *Context.??Get*.pNum[CVR][lie]* *.GetResourceTiling.subresource_tiling_count""",
    # Arrays
    **{f"_Out_writes_({count})": "*Context*.??Get*.p*" for count in _COUNTS},
    **{f"_In_reads_opt_({count})": "*Context*.??Set*Buffers*.p* *Context.??Set*s.p[pO]*" for count in _COUNTS},
    "_Out_writes_(NumRTVs)": "*.OMGet*.ppRenderTargetViews",
    "_Out_writes_(NumUAVs)": "*Context.??Get*.ppUnorderedAccessViews",
    "_Out_writes_(4)": "*.OMGetBlendState.BlendFactor",
    "_Out_writes_(*pNumClassInstances)": "*.??GetShader.ppClassInstances",
    "_Out_writes_(*pNumViewports)": "*.pViewports",
    "_Out_writes_(*pNumRects)": "*.pRects",
    "_Out_writes_(*subresource_tiling_count)": "*.subresource_tiling",
    "_Out_writes_(entry_count)": "*Get*.entries",
    "_In_reads_opt_(entry_count)": "*.entries",
    "_In_reads_opt_(NumUAVs)": "*.CSSetUnorderedAccessViews.p*",
    "_In_reads_opt_(NumClassInstances)": "*.ppClassInstances",
    "_In_reads_opt_(NumViewports)": "*.pViewports",
    "_In_reads_opt_(NumRects)": "*.pRect *.pRects",
    "_In_reads_(NumElements)": "*.pInputElementDescs",
    "_In_reads_opt_(NumEntries)": "*.pSODeclaration",
    "_In_reads_opt_(NumStrides)": "*.pBufferStrides",
    "_In_reads_(FeatureLevels)": "*.pFeatureLevels",
    "_In_reads_opt_(levels)": "*.feature_levels",
    "_In_reads_opt_(feature_level_count)": "*.feature_levels",
    "_In_reads_opt_(queue_count)": "*.queues",
    "_In_reads_(count)": "*WrappedResources.resources",
    "_In_reads_(num_sync)": "*.signal_values *.fences",
    "_In_reads_(buffers_count)": "*.buffer_desc",
    "_In_reads_(buffer_count)": "*.buffer_desc",
    "_In_reads_(stream_count)": "*.streams",
    "_In_reads_opt_(?)": "*.CreateTexture*.pInitialData *.CreateTexture*.initial_data",
    "_In_opt_": "*InfoQueue.Add*.pFilter *InfoQueue.Push*.pFilter *.DecryptionBlt.block_info",
    # The caller's memory
    "_In_reads_bytes_opt_(data_size)": "*.VideoProcessorSet*Extension.data",
    "_Out_writes_bytes_opt_(*pDataSize)": "*.GetPrivateData.pData",
    "_Out_writes_bytes_opt_(DataSize)": "*.GetData.pData",
    "_In_reads_bytes_opt_(DataSize)": "*.SetPrivateData.pData",
    "_In_reads_bytes_(BytecodeLength)": "*.pShaderBytecode*",
    "_Out_writes_bytes_(FeatureSupportDataSize)": "*.pFeatureSupportData",
    "_Out_writes_bytes_(CertificateSize)": "*.pCertificate",
    "_Out_writes_bytes_opt_(*pBufferLength)": "*.pInstanceName *.pTypeName",
    **{f"_Out_writes_bytes_opt_(*p{text}Length)": f"*.sz{text}" for text in ("Name", "Units", "Description")},
    **{f"_Out_writes_bytes_opt_(*p{item}ByteLength)": f"*.p{item}" for item in ("Message", "Filter")},
    **{
        f"_Inout_updates_bytes_opt_({name}_size)": f"*VideoContext*.{name}"
        for name in ("data", "key", "iv", "random_number", "input", "output")
    },
    "_In_reads_bytes_(input_size)": "*.input_data",
    "_Inout_updates_bytes_opt_(size)": "*.meta_data",
    # A pointer that is const is never written to, so it gets none of these.
    "_Out_": """
        ID3D11*.Get*.* ID3D11*.??Get*.* ID3D11*.Check*.* ID3D11*.VideoProcessorGet*.* *.Map.pMappedResource
        *.ConfigureAuthenticatedChannel.output *.recommended_output_desc *.CreateSharedHandle.handle *.cookie
        *.pChosenFeatureLevel *.obtained_feature_level""",
}

D3DCOMPILER = {
    "_In_reads_bytes_(data_size)": "D3D*.data",
    "_In_reads_bytes_(size)": "D3D*.data",
    "_In_reads_bytes_opt_(secondary_data_size)": "D3D*.secondary_data",
    "_In_reads_opt_(?)": "*.defines",
    "_Out_": "ID3D11ShaderReflection*.Get*.* D3DCreateBlob.blob",
}
