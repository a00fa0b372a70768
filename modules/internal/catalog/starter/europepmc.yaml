openapi: 3.1.0
info: {title: Europe PMC in the starter catalogue, version: "1"}
paths:
  /search:
    get:
      operationId: articles.search
      summary: Search biomedical papers and preprints, PubMed included
      x-summary-zh: 检索生物医学论文和预印本（含 PubMed）
      x-aliases:
        en: [life science literature, medical articles, abstract by PMID, open access papers, clinical studies]
        zh: [医学文献, 生命科学文献, 搜索论文, 按 PMID 查摘要, 开放获取]
      tags: [literature]
      x-paging: {type: cursor, param: cursorMark, next: /nextCursorMark, items: /resultList/result, size_param: pageSize}
      x-failure: {pointer: /errMsg, message: /errMsg}
      parameters:
        - {name: query, in: query, required: true, description: "Words, or Europe PMC syntax such as AUTH:\"Doudna J\" AND PUB_YEAR:2024, or EXT_ID:20516115 AND SRC:MED.", schema: {type: string}, example: BRCA1 missense variants}
        - {name: resultType, in: query, description: core adds the abstract., schema: {type: string, enum: [lite, core], default: lite}}
        - {name: cursorMark, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/pageSize"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: A page of articles.
          content:
            application/json:
              schema: {properties: {resultList: {properties: {result: {type: array, items: {$ref: "#/components/schemas/article"}}}}}}
  /MED/{pmid}/citations:
    get:
      operationId: articles.citations
      summary: List the papers that cite a PubMed article
      x-summary-zh: 列出引用了某篇 PubMed 文章的论文
      x-aliases: {en: [cited by, citing articles, follow-up work], zh: [被引文献, 施引文献, 谁引用了这篇论文]}
      tags: [literature]
      x-paging: {type: page, param: page, items: /citationList/citation, total: /hitCount, size_param: pageSize}
      x-failure: {pointer: /errMsg, message: /errMsg}
      parameters:
        - $ref: "#/components/parameters/pmid"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/pageSize"
        - $ref: "#/components/parameters/format"
      responses: {"200": {description: A page of citing articles.}}
  /MED/{pmid}/references:
    get:
      operationId: articles.references
      summary: List the references of a PubMed article
      x-summary-zh: 列出某篇 PubMed 文章的参考文献
      x-aliases: {en: [bibliography, reference list, works that a paper cites], zh: [参考文献列表, 引文]}
      tags: [literature]
      x-paging: {type: page, param: page, items: /referenceList/reference, total: /hitCount, size_param: pageSize}
      x-failure: {pointer: /errMsg, message: /errMsg}
      parameters:
        - $ref: "#/components/parameters/pmid"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/pageSize"
        - $ref: "#/components/parameters/format"
      responses: {"200": {description: A page of references.}}
components:
  parameters:
    pmid: {name: pmid, in: path, required: true, description: The PubMed id., schema: {type: integer, minimum: 1}, example: 20516115}
    page: {name: page, in: query, schema: {type: integer, minimum: 1}}
    pageSize: {name: pageSize, in: query, description: Items on a page., schema: {type: integer, minimum: 1, maximum: 100, default: 25}}
    format: {name: format, in: query, x-fixed: json}
  schemas:
    article:
      properties:
        pmid: {type: string}
        pmcid: {type: string}
        doi: {type: string}
        title: {type: string}
        authorString: {type: string}
        journalTitle: {type: string, description: With resultType lite}
        pubYear: {type: string}
        citedByCount: {type: integer}
        abstractText: {type: string, description: With resultType core}
